/* loads LIBRARY: opens it, says so, waits for a byte or the end of its input, and then calls its
 * zlibVersion() three times.  Its RUNPATH is ../lib.  With LIBRARY defined, this is the library. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIBRARY
const char *zlibVersion(void)
{
    return "own";
}
#else
int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    const char *(*version)(void) = library ? dlsym(library, "zlibVersion") : NULL;

    if (!version)
        return 1;
    puts("loaded");
    fflush(stdout);
    getchar();
    for (int i = 0; i < 3; i++)
        puts(version());
    return 0;
}
#endif
