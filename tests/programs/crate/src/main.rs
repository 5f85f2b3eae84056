fn main() {
    let limit = std::env::args().nth(1).and_then(|text| text.parse().ok());
    let primes = primes::sieve(limit.unwrap_or(100));
    let twins = primes::count_pairs(&primes, &|low, high| high - low == 2);
    println!("{} primes, {} twins", primes.len(), twins);
}
