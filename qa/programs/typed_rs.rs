// Prints what each of its functions is given, as "FUNCTION NAME=VALUE...".
mod shop {
    pub struct Cart {
        pub items: u8,
        pub cents: i64,
    }

    #[inline(never)]
    pub fn price(count: i32, name: &str, each: u64) -> i64 {
        println!("typed_rs::shop::price count={} name={} each={}", count, name, each);
        count as i64 * each as i64
    }

    impl Cart {
        #[inline(never)]
        pub fn total(&mut self, tax: i16) {
            println!("typed_rs::shop::Cart::total items={} cents={} tax={}", self.items, self.cents, tax);
        }
    }
}

fn main() {
    let count = std::env::args().count();
    let words = String::from("green tea");
    let cents = shop::price(-(count as i32), &words[..4 + count], 20 + count as u64);

    shop::Cart { items: count as u8, cents }.total(-(count as i16));
}
