/// The primes below `limit`.
pub fn sieve(limit: usize) -> Vec<usize> {
    let mut is_composite = vec![false; limit];
    let mut primes = Vec::new();
    for number in 2..limit {
        if is_composite[number] {
            continue;
        }
        primes.push(number);
        for multiple in (number * number..limit).step_by(number) {
            is_composite[multiple] = true;
        }
    }
    primes
}

/// How many pairs of neighbours pass the test.
pub fn count_pairs(primes: &[usize], test: &dyn Fn(usize, usize) -> bool) -> usize {
    primes
        .windows(2)
        .filter(|pair| test(pair[0], pair[1]))
        .count()
}

#[test]
fn there_are_none_below_two() {
    assert!(sieve(2).is_empty());
}
