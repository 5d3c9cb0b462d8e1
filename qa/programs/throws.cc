// throws COUNT: parse(n) returns n.  Of each three calls the innermost throws, the next is unwound,
// and the outermost catches and returns.  It prints the numbers that were returned.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

extern "C" __attribute__((noinline, weak)) long parse(long n)
{
    if (n % 3 == 2)
        throw std::runtime_error("bad");
    if (n % 3 == 1)
        return parse(n + 1) ? n : 0;
    try {
        parse(n + 1);
    } catch (const std::exception &) {
        return n;
    }
    return -1;
}

int main(int, char **argv)
{
    for (long n = 0; n < atol(argv[1]); n += 3)
        printf("%ld\n", parse(n));
}
