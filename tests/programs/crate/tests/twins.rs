#[test]
fn twins_below_one_hundred() {
    let primes = primes::sieve(100);
    assert_eq!(primes::count_pairs(&primes, &|a, b| b - a == 2), 8);
}
