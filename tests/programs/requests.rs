// As requests.c: each line is a number of calls, and the answer is the process id.
use std::hint::black_box;

#[inline(never)]
#[no_mangle]
fn work() {
    black_box(());
}

fn main() {
    println!("{}", std::process::id());
    for line in std::io::stdin().lines() {
        for _ in 0..line.unwrap().parse().unwrap() {
            black_box(work as fn())();
        }
        println!("{}", std::process::id());
    }
}
