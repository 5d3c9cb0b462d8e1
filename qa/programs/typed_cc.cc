// Prints what each of its functions is given, as "FUNCTION NAME=VALUE...".
#include <cstdio>
#include <string>
#include <string_view>

#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa))
#endif

namespace shop
{
struct Base {
    long id = 41;
};

struct Handle { // small, but passed by address
    long value;
    ~Handle() { value = 0; }
};

class Cart : public Base
{
    int items = 3;

  public:
    PROBED int price(int each) const
    {
        std::printf("shop::Cart::price each=%d\n", each);
        return each * items;
    }

    PROBED int price(const std::string &name, long count) const
    {
        std::printf("shop::Cart::price name=%s count=%ld\n", name.c_str(), count);
        return items;
    }

    PROBED std::string label(Handle handle, std::string_view note, short last)
    {
        std::printf("shop::Cart::label id=%ld items=%d value=%ld note=%.*s last=%d\n", id, items,
                    handle.value, int(note.size()), note.data(), last);
        return "label";
    }
};

template <typename T> PROBED T twice(T number)
{
    std::printf("shop::twice<int> number=%d\n", number);
    return 2 * number;
}
} // namespace shop

int main(int argc, char **)
{
    shop::Cart cart;
    std::string words = "gift wrap";

    cart.price(-argc);
    cart.price(words, argc + 1);
    cart.label({ 77 }, std::string_view(words).substr(0, 3 + argc), -argc);
    return shop::twice(argc) != 2;
}
