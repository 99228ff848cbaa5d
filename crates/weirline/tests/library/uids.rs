//! Each kind of uid against its own specification.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use weirline::uid::{Ksuid, Tsid, UidGenerator};

use crate::support::*;

const BASE_32: &str = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const MILLIS: u64 = 1_700_000_000_123;

fn at(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}

fn base_32(text: &str) -> u64 {
    text.chars().fold(0, |number, digit| number << 5 | BASE_32.find(digit).unwrap() as u64)
}

#[test]
fn a_ksuid_is_seconds_and_128_random_bits_in_base_62() {
    let digits = Vec::from_iter(('0'..='9').chain('A'..='Z').chain('a'..='z'));
    let text = Ksuid.generate(at(MILLIS)).to_string();
    let mut words = [0_u64; 5];
    for digit in text.chars() {
        let mut carry = digits.iter().position(|&other| other == digit).unwrap() as u64;
        for word in words.iter_mut().rev() {
            carry += *word * 62;
            (*word, carry) = (carry & 0xffff_ffff, carry >> 32);
        }
    }
    assert_eq!((text.len(), words[0]), (27, 300_000_000));
    assert!((0..200).map(|n| Ksuid.generate(at(MILLIS + n * 1000)).to_string()).is_sorted());
    assert_eq!(HashSet::<_>::from_iter((0..1000).map(|_| Ksuid.generate(at(MILLIS)))).len(), 1000);
}

#[test]
fn a_tsid_is_milliseconds_a_node_and_a_counter() -> Outcome {
    let text = Tsid::new().node(5, 8)?.generate(at(MILLIS)).to_string();
    assert_eq!((text.len(), base_32(&text)), (13, (MILLIS - 1_577_836_800_000) << 22 | 5 << 14));
    let snowflake = Tsid::snowflake(7)?.generate(at(MILLIS));
    assert_eq!(snowflake.as_u64(), Some((MILLIS - 1_288_834_974_657) << 22 | 7 << 12));
    assert!(Tsid::new().node(4, 2).is_err() && Tsid::new().node(0, 40).is_err());
    Ok(())
}

#[test]
fn tsids_rise_when_the_counter_is_full_or_the_clock_goes_back() -> Outcome {
    let tsid = Tsid::new().node(1, 20)?;
    assert!((0..100).map(|n| tsid.generate(at(MILLIS - n)).to_string()).is_sorted_by(|a, b| a < b));
    Ok(())
}

#[test]
fn generators_that_drew_the_same_node_still_give_different_tsids() {
    fastrand::seed(1);
    let ids = HashSet::<_>::from_iter((0..2000).map(|_| Tsid::new().generate(at(MILLIS))));
    assert!(ids.len() > 1990, "only {} ids, for 1,024 nodes", ids.len());
}

#[cfg(feature = "ulid")]
#[test]
fn a_ulid_starts_with_its_milliseconds() {
    let text = weirline::uid::Ulid.generate(at(MILLIS)).to_string();
    assert_eq!((text.len(), base_32(&text[..10])), (26, MILLIS));
}

#[cfg(feature = "uuid")]
#[test]
fn uuids_carry_their_version_and_variant() {
    let v4 = weirline::uid::UuidV4.generate(at(MILLIS)).to_string();
    let v7 = weirline::uid::UuidV7.generate(at(MILLIS)).to_string();
    for (text, version) in [(&v4, "4"), (&v7, "7")] {
        assert!(text.split('-').map(str::len).eq([8, 4, 4, 4, 12]));
        assert!(&text[14..15] == version && "89ab".contains(&text[19..20]));
    }
    assert_eq!(u64::from_str_radix(&v7[..13].replace('-', ""), 16), Ok(MILLIS));
}

#[test]
fn a_run_has_a_ksuid_unless_the_pipeline_has_another_generator() -> Outcome {
    assert_eq!(plain().build()?.run(())?.tag().uid().to_string().len(), 27);
    let own = plain().uid_generator(|_| weirline::Uid::from("mine")).build()?;
    assert_eq!(own.run(())?.tag().uid(), "mine");
    Ok(())
}
