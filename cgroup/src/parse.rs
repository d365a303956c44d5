//! The three formats of cgroup files. A line counts only with its end, so a file that is cut short gives no wrong value.

/// A file that holds one number, such as `memory.current`.
pub fn single(text: &[u8]) -> Option<u64> {
    number(text.strip_suffix(b"\n")?)
}

/// The values of `keys`, in a file with a key and a number on each line, such as `memory.stat`.
pub fn keyed<const N: usize>(text: &[u8], keys: [&str; N]) -> [Option<u64>; N] {
    let mut values = [None; N];
    for line in lines(text) {
        let Some(space) = line.iter().position(|byte| *byte == b' ') else { continue };
        if let Some(index) = keys.iter().position(|key| key.as_bytes() == &line[..space]) {
            values[index] = number(&line[space + 1..]);
        }
    }
    values
}

/// The microseconds in which some process was stalled, from `some avg10=0.00 avg60=0.00 avg300=0.00 total=12`.
pub fn stall(text: &[u8]) -> Option<u64> {
    let line = lines(text).find(|line| line.starts_with(b"some "))?;
    number(line.split(|byte| *byte == b' ').find_map(|word| word.strip_prefix(b"total="))?)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').filter_map(|line| line.strip_suffix(b"\n"))
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn what_is_not_a_number_is_unknown() {
        for text in ["", "\n", "max\n", "12", "-1\n", "1 2\n", "99999999999999999999\n"] {
            assert_eq!(single(text.as_bytes()), None, "{text:?}");
        }
        assert_eq!(
            keyed(b"anon_thp 1\nnew 2\nanon 3\nfile x\n\n", ["anon", "file", "shmem"]),
            [Some(3), None, None]
        );
        assert_eq!(stall(b"full total=1\nsome avg10=0.50 total=12\n"), Some(12));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(5000) })]

        #[test]
        fn a_file_cut_anywhere_gives_the_right_value_or_none(anon: u64, file: u64, cut in 0..120_usize) {
            let cut = |text: String| text.as_bytes()[..cut.min(text.len())].to_vec();
            let [found_anon, found_file] = keyed(&cut(format!("anon {anon}\nother 7\nfile {file}\n")), ["anon", "file"]);
            let [alone, stalled] = [single(&cut(format!("{anon}\n"))), stall(&cut(format!("some avg10=0.00 total={anon}\n")))];
            prop_assert!([found_anon, alone, stalled].iter().all(|found| found.is_none_or(|found| found == anon)));
            prop_assert!(found_file.is_none_or(|found| found == file));
        }

        #[test]
        fn any_bytes_give_only_numbers_that_they_hold(text in prop::string::bytes_regex("(?-u:anon|some|total=|[0-9]{1,22}|[ \n]|[\\x00-\\xff]){0,24}").unwrap()) {
            for value in [single(&text), keyed(&text, ["anon"])[0], stall(&text)].into_iter().flatten() {
                prop_assert!(String::from_utf8_lossy(&text).contains(&value.to_string()));
            }
        }
    }
}
