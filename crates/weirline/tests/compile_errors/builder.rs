use weirline::prelude::*;

#[step]
fn double(#[input] number: &u32) -> u32 {
    number * 2
}

#[sink]
fn print(number: &u32) {
    println!("{number}");
}

fn plain(number: &u32) -> u32 {
    *number
}

fn main() {
    let builder = || Pipeline::<u32>::builder("demo");
    let _ = Pipeline::<String>::builder("demo").step(double);
    let _ = builder().step(plain);
    let _ = builder().step(|number: &u32| *number);
    let _ = builder().step(print);
    let _ = builder().sink(double);
    let _ = builder().initializer(double);
    let _ = builder().step(double.background());
}
