// The same program as program.c.
use std::hint::black_box;

#[inline(never)]
fn add(rounds: u64) -> u64 {
    (0..rounds).fold(0, |sum, round| black_box(sum + round))
}

#[inline(never)]
fn mix(rounds: u64) -> u64 {
    (0..rounds).fold(0, |sum, round| black_box(sum ^ round))
}

fn main() {
    let input = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    let rounds = input[1..].trim().parse().unwrap();
    black_box(if input.starts_with('a') { add(rounds) } else { mix(rounds) });
}
