// panics COUNT: checked(n) returns n, or panics if n is odd.  It prints what was returned.
#[inline(never)]
#[no_mangle]
pub extern "Rust" fn checked(n: i64) -> i64 {
    if n % 2 == 1 {
        panic!("odd");
    }
    unsafe { std::ptr::read_volatile(&n) }
}

fn main() {
    let count: i64 = std::env::args().nth(1).unwrap().parse().unwrap();

    std::panic::set_hook(Box::new(|_| {}));
    for n in 0..count {
        if let Ok(returned) = std::panic::catch_unwind(|| checked(n)) {
            println!("{}", returned);
        }
    }
}
