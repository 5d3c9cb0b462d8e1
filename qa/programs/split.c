/* split MILLISECONDS: spends that much CPU time, 70% of it below most() and 30% below rest(). */
#include <stdlib.h>
#include <time.h>

#define SEPARATE __attribute__((noinline, weak))

SEPARATE unsigned long spin(unsigned long rounds)
{
    unsigned long value = rounds;

    while (rounds--) {
        value = value * 31 + 7;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

SEPARATE unsigned long most(unsigned long rounds)
{
    return spin(7 * rounds) + 1;
}

SEPARATE unsigned long rest(unsigned long rounds)
{
    return spin(3 * rounds) + 1;
}

int main(int argc, char **argv)
{
    clock_t end = (argc > 1 ? strtol(argv[1], NULL, 10) : 1000) * (CLOCKS_PER_SEC / 1000);

    /* Rounds of many lengths, so that none keeps step with the sampling. */
    for (unsigned long i = 0; clock() < end; i++) {
        most(20000 + i * 7919 % 40000);
        rest(20000 + i * 7919 % 40000);
    }
    return 0;
}
