/* Prints what each of its functions is given, as "FUNCTION NAME=VALUE...". */
#include <stdio.h>
#include <string.h>

#define PROBED __attribute__((noipa))

struct item {
    char name[8];
    unsigned sale : 1, shelf : 5;
    short sizes[2][3];
    union {
        int cents;
    };
    struct item *next;
};

struct mixed {
    double weight;
    long count;
};

struct large {
    long a, b, c;
};

PROBED int scalars(signed char tiny, double real, unsigned short small, int negative,
                   const char *text, long e, long f, long on_stack, int last)
{
    printf("scalars tiny=%d small=%u negative=%d text=%s e=%ld f=%ld on_stack=%ld last=%d\n", tiny,
           small, negative, text, e, f, on_stack, last);
    return real > 0 ? -1 : 0;
}

PROBED void members(const struct item *item, char **words)
{
    printf("members name=%s shelf=%u size=%d cents=%d word=%s\n", item->name, item->shelf,
           item->sizes[1][2], item->next->cents, words[1]);
}

PROBED struct large structs(struct mixed mixed, struct large large, int after)
{
    printf("structs count=%ld c=%ld after=%d\n", mixed.count, large.c, after);
    return (struct large){ large.a, large.b + (long)mixed.weight, 99 };
}

PROBED void texts(const char *first, const char *second)
{
}

/* Lengths on each side of the page that the kernel allows. */
static void pass_long_texts(void)
{
    static const size_t lengths[] = { 3900, 4090, 5000 };
    static char text[5001];
    char head[] = "head", tail[] = "tail";

    for (size_t i = 0; i < 3; i++)
        texts(memset(text, 'a', lengths[i]), tail);
    texts(head, text);
    texts(NULL, text + 5000);
    texts((char *)0x10, tail);
}

PROBED void chained(const struct item *item, const char *const *const *words)
{
}

/* Each call must show nothing of the one before it. */
static void pass_broken_chains(const struct item *item)
{
    char word[] = "word";
    const char *words[] = { word }, *const * lists[] = { words }, *const * none[] = { NULL };

    chained(item, lists);
    chained(NULL, NULL);
    chained(item, lists);
    chained(item->next, none);
}

/* The optimiser makes a copy of this, without the arguments that never change. */
static __attribute__((noinline)) void copied(int fixed, int unused, int varying)
{
    printf("copied fixed=%d varying=%d\n", fixed, varying);
}

int main(int argc, char **argv)
{
    struct item second = { .cents = -250 };
    struct item first = { "tea", 1, 21, { { 1, 2, 3 }, { 4, 5, -6 } }, .next = &second };
    size_t (*volatile measure)(const char *) = strlen;
    char text[] = "hello", word[] = "world", mark[] = "measured";

    scalars(-3, 0.5, 65535, -70000, text, 5, 6, -7, -8);
    members(&first, (char *[]){ text, word });
    structs((struct mixed){ 1.5, 12 }, (struct large){ 1, 2, 3 }, -4);
    copied(7, 8, argc);
    copied(7, 9, argc + 1);
    pass_long_texts();
    pass_broken_chains(&first);
    return measure(mark) != 8 || !argv;
}
