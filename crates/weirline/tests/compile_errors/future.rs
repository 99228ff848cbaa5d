use weirline::prelude::*;

#[step]
async fn future_not_send() -> u8 {
    let shared = std::rc::Rc::new(1);
    std::future::ready(()).await;
    *shared
}

fn main() {}
