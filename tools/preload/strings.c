// The library's own copies of libc's string functions. A program may have replaced libc's by ones
// that count, and a sanitizer's would judge memory that it knows nothing about.
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

void *memcpy(void *to, const void *from, size_t size);
void *mempcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);
int strcmp(const char *a, const char *b);
char *stpcpy(char *to, const char *from);
char *strcpy(char *to, const char *from);
char *strchrnul(const char *text, int character);
char *strrchr(const char *text, int character);

typedef uint8_t Block __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t Word __attribute__((aligned(1), may_alias));

// Goes forwards, so `to` may overlap `from` from below.
void *mempcpy(void *to, const void *from, size_t size)
{
    uint8_t *out = to;
    const uint8_t *in = from;
    for (; size >= sizeof(Block); size -= sizeof(Block), in += sizeof(Block), out += sizeof(Block))
        *(Block *)out = *(const Block *)in;
    while (size--)
        *out++ = *in++;
    return out;
}

void *memcpy(void *to, const void *from, size_t size)
{
    mempcpy(to, from, size);
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    if (to < from)
        return memcpy(to, from, size);
    while (size--)
        ((uint8_t *)to)[size] = ((const uint8_t *)from)[size];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    while (size--)
        ((uint8_t *)to)[size] = (uint8_t)byte;
    return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
    const uint8_t *x = a;
    const uint8_t *y = b;
    for (; size >= sizeof(Word) && *(const Word *)x == *(const Word *)y; size -= sizeof(Word))
        x += sizeof(Word), y += sizeof(Word);
    for (; size > 0; size--, x++, y++)
        if (*x != *y)
            return *x - *y;
    return 0;
}

char *strchrnul(const char *text, int character)
{
    while (*text && *text != character)
        text++;
    return (char *)text;
}

size_t strlen(const char *text)
{
    return (size_t)(strchrnul(text, '\0') - text);
}

int strcmp(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return (uint8_t)*a - (uint8_t)*b;
}

char *stpcpy(char *to, const char *from)
{
    while ((*to = *from++))
        to++;
    return to;
}

char *strcpy(char *to, const char *from)
{
    stpcpy(to, from);
    return to;
}

char *strrchr(const char *text, int character)
{
    const char *last = NULL;
    for (; *text; text++)
        last = *text == character ? text : last;
    return (char *)last;
}

#pragma GCC visibility pop
