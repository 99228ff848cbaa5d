//! Prices each line of an order, with a pipeline inside it.

use weirline::prelude::*;

use crate::pause;

const PRICES: [(&str, usize); 4] =
    [("kettle", 3_490), ("teapot", 2_250), ("mug", 690), ("tray", 1_400)];

/// An order as a client sends it, such as `1 kettle, 2 teapot`.
pub fn order(number: usize) -> String {
    let lines = PRICES.iter().take(2 + number % 3).zip(number % 4 + 1..);
    let lines = Vec::from_iter(lines.map(|((product, _), count)| format!("{count} {product}")));
    lines.join(", ") + if number % 15 == 4 { ", some spoons" } else { "" }
}

#[derive(Clone)]
struct Line {
    product: String,
    count: usize,
}

impl Indexable for Line {
    fn uid(&self) -> Uid {
        (&self.product).into()
    }
}

struct InStock(bool);

struct ListPrice(usize);

#[derive(Debug)]
pub struct Cents(usize);

#[initializer]
fn parse(#[input] order: &str) -> Result<Vec<Line>, String> {
    let line = |text: &str| {
        let (count, product) = text.split_once(' ')?;
        Some(Line { product: product.into(), count: count.parse().ok()? })
    };
    let lines = order.split(", ");
    lines.map(|text| line(text).ok_or(format!("`{text}` does not start with a count"))).collect()
}

#[step]
async fn stock(#[object] line: &Line) -> Result<InStock, &'static str> {
    pause(6).await;
    if line.count > 6 { Err("the warehouse did not answer") } else { Ok(InStock(true)) }
}

#[step]
async fn list_price(#[input] line: &Line) -> Result<ListPrice, String> {
    pause(10).await;
    let listed = PRICES.iter().find(|(product, _)| *product == line.product);
    listed.map(|(_, cents)| ListPrice(*cents)).ok_or(format!("`{}` is not for sale", line.product))
}

#[step]
fn discount(#[input] line: &Line, price: &ListPrice) -> Cents {
    let percent = if line.count >= 3 { 90 } else { 100 };
    Cents(price.0 * line.count * percent / 100)
}

#[sink]
async fn invoice(prices: Vec<&Cents>, stocks: Vec<&InStock>) {
    pause(8).await;
    let cents: usize = prices.iter().map(|price| price.0).sum();
    tracing::debug!(cents, ships_today = stocks.iter().all(|line| line.0), "wrote an invoice");
}

pub fn pipeline() -> weirline::Result<Pipeline<String>> {
    let pricing = Pipeline::<Line>::builder("pricing")
        .step(list_price)
        .step(discount)
        .output(|mut output| output.take::<Cents>())
        .build()?;
    Pipeline::builder("orders")
        .initializer(parse)
        .index_many(|lines: &Vec<Line>| lines)
        .step(stock.fallback(|_, _| InStock(false)))
        .step(pricing.on_object(Line::clone))
        .sink(invoice)
        .build()
}
