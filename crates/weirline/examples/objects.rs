//! Prices an order. Its lines and its address are objects of two types, each with its own steps.

use weirline::prelude::*;

struct Order {
    address: Address,
    lines: Vec<Line>,
}

struct Address {
    country: &'static str,
}

struct Line {
    article: &'static str,
    quantity: u32,
    unit_cents: u32,
}

impl Indexable for Address {
    fn uid(&self) -> Uid {
        "address".into()
    }
}

impl Indexable for Line {
    fn uid(&self) -> Uid {
        format!("line/{}", self.article).into()
    }
}

struct Cents(u32);

/// Later steps do not see an empty line.
#[step(evaluator = Strategy::DiscardAndContinue.on_interruption())]
fn check(#[object] line: &Line) -> Option<Interruption> {
    (line.quantity == 0).then(|| Interruption::new("nothing was ordered"))
}

#[step]
fn price(#[object] line: &Line) -> Cents {
    Cents(line.quantity * line.unit_cents)
}

#[step]
fn postage(#[object] address: &Address) -> Cents {
    Cents(if address.country == "FR" { 400 } else { 900 })
}

#[sink]
fn invoice(amounts: Vec<&Cents>) {
    println!("total: {} cents", amounts.iter().map(|cents| cents.0).sum::<u32>());
}

fn price_an_order() -> weirline::Result<Output> {
    let pipeline = Pipeline::builder("orders")
        .index_many(|order: &Order| &order.lines)
        .index_one(|order: &Order| &order.address)
        .step(check)
        .step(price)
        .step(postage)
        .sink(invoice)
        .build()?;
    pipeline.run(Order {
        address: Address { country: "FR" },
        lines: vec![
            Line { article: "gauge", quantity: 2, unit_cents: 1250 },
            Line { article: "float", quantity: 0, unit_cents: 300 },
            Line { article: "rope", quantity: 5, unit_cents: 80 },
        ],
    })
}

fn main() -> weirline::Result<()> {
    println!("{}", price_an_order()?.lineage());
    Ok(())
}

#[test]
fn each_retained_object_has_its_amount() -> weirline::Result<()> {
    let output = price_an_order()?;
    let cents = |uid| output.results().of(uid).get::<Cents>().map(|cents| cents.0);
    assert_eq!(
        ["line/gauge", "line/float", "line/rope", "address"].map(cents),
        [Some(2500), None, Some(400), Some(400)]
    );
    Ok(())
}
