// Code whose regions nest, repeat and cross files.
#define POSITIVE(x) ((x) > 0 ? (x) : 0)
#define ALIAS(x) POSITIVE(x)
#define CLAMP(x, most)    \
    do {                  \
        if ((x) > (most)) \
            (x) = (most); \
        (x) = ALIAS(x);   \
    } while (0)

template <typename T> T larger(T a, T b)
{
    if (a > b)
        return a;
    return b;
}

inline int used_by_one(int n)
{
    return n % 2 ? 1 : 2;
}

inline int used_by_none(int n)
{
    return n && n < 5;
}

int in_library(int n);
