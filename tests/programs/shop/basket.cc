// The same for C++. Each test is a letter and a number.
#include <cstdio>
#include <cstdlib>

namespace shop
{
constexpr int dozen(int count)
{
    return 12 * count;
}
const int stock[] = {dozen(1), dozen(2)};

struct Basket {
    explicit Basket(int count) : count{count}, spare(1)
    {
    }
    Basket(const Basket &other) : count(other.count), spare(0)
    {
    }
    ~Basket()
    {
        std::printf("spare %d\n", spare);
    }
    bool operator==(int other) const noexcept
    {
        return count == other;
    }
    int count, spare;
};

Basket fill(int count)
{
    Basket basket(count);
    if (count > 5) {
        basket.count = 5;
    }
    return basket;
}

template <class T> T scale(T value)
{
    if constexpr (sizeof(T) > 4) {
        value *= 8;
    }
    return value;
}

int risk(int value)
{
    if (value > 1)
        throw value;
    return value;
}

int attempt(int value)
{
    auto twice = [](int number) { return 2 * number; };
    try {
        value = risk(value);
        value = twice(value);
    } catch (int thrown) {
        value = -thrown;
    }
    return value;
}
} // namespace shop

int main(int, char **argv)
{
    const int number = static_cast<int>(std::strtol(argv[2], nullptr, 10));
    switch (*argv[1]) {
    case 'f':
        return shop::fill(number) == 5;
    case 'i':
        return shop::scale(number);
    case 'l':
        return static_cast<int>(shop::scale(static_cast<long>(number)));
    case 'a':
        return shop::attempt(number);
    default:
        return shop::stock[number];
    }
}
