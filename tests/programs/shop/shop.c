#include "shop.h"

#include <stdio.h>

static const int rates[] = {3, 5, 8};

static int bonus(void)
{
    return 2;
}

int grade(int score)
{
    if (score > LIMIT)
        return bonus() + 1;
    if (score > 5) {
        score -= 5;
    } else if (score == 1) {
        score = half(score);
    }
    return score;
}

int price(int item)
{
    int sum = 0;
    switch (item) {
    case 0:
        sum = rates[0];
        break;
    case 1:;
        int extra;
        sum = rates[1];
        break;
    case 2:
        extra = 300;
        sum = extra;
        break;
    default:
        sum = -1;
    }
    return sum;
}

int total(int count)
{
    int sum = 0;
    if (count < 0)
        goto done;
    while (1) {
        if (count-- == 0)
            break;
        sum += count;
    }
    sum *= 2;
done:
    return sum;
}

int check(int value)
{
    if (value)
        value++;
    value *= 3;
    return value;
}

int code(int value)
{
    switch (value) {
        ON(1) value = 7;
        break;
    default:
        value = 9;
    }
    return value;
}

int leave(int value)
{
    printf("leaving\n");
    stop_at(value);
    if (value > 1)
        return 1;
    return 2;
}

int where(int value)
{
    if (value)
        HERE();
    return value;
}
