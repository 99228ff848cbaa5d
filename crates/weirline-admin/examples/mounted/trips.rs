//! Plans a trip by asking several services at once, of which one is slow and one unreliable.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use weirline::prelude::*;

use crate::pause;

const CITIES: [&str; 11] = [
    "Lisbon", "Ghent", "Atlantis", "Tartu", "Porto", "Graz", "Lyon", "Bergen", "Turin", "Brno",
    "Malmö",
];

#[derive(Debug)]
pub struct Request {
    pub traveller: &'static str,
    pub city: String,
}

pub fn request(number: usize) -> Request {
    let traveller = ["account-11", "account-27", "account-42"][number % 3];
    // Only now and then does someone ask for the city that no train goes to.
    let city = match CITIES[number % CITIES.len()] {
        "Atlantis" if traveller != "account-42" => "Bilbao",
        city => city,
    };
    Request { traveller, city: city.into() }
}

/// It could be printed, but the page is not told to show it.
#[derive(Debug)]
struct Account {
    card: &'static str,
}

#[derive(Debug)]
pub struct Route {
    kilometres: usize,
}

pub struct Fare(pub usize);

#[derive(Debug)]
pub struct Weather(&'static str);

struct Hotel(String);

struct Tip(&'static str);

#[derive(Debug)]
pub struct Trip {
    euros: usize,
    hotel: String,
    weather: &'static str,
    tip: Option<&'static str>,
}

impl fmt::Display for Trip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { euros, hotel, weather, tip } = self;
        write!(f, "€{euros}, staying at {hotel}. Expect {weather}. {}", tip.unwrap_or_default())
    }
}

#[step]
async fn account(#[input] _request: &Request) -> Account {
    pause(4).await;
    Account { card: "do-not-show" }
}

#[step]
async fn route(#[input] request: &Request) -> Result<Route, String> {
    pause(12).await;
    match request.city.as_str() {
        "Atlantis" => Err("no train goes to Atlantis".into()),
        city => Ok(Route { kilometres: 140 * city.len() }),
    }
}

/// Drops every fourth question, and is down for the last 4 seconds of every 40.
struct Fares {
    opened: Instant,
    asked: AtomicUsize,
}

#[step(id = "fare")]
impl Fares {
    async fn run(&self, route: &Route, account: &Account) -> Result<Fare, &'static str> {
        pause(25).await;
        if self.opened.elapsed().as_secs() % 40 >= 36 {
            return Err("the fare service answered 503 Service Unavailable");
        }
        if self.asked.fetch_add(1, Relaxed).is_multiple_of(4) {
            return Err("the fare service reset the connection");
        }
        let booking_fee = if account.card.is_empty() { 5 } else { 0 };
        Ok(Fare(route.kilometres / 9 + booking_fee))
    }
}

#[step]
async fn weather(route: &Route) -> Weather {
    pause(18).await;
    Weather(["sun", "showers", "wind"][route.kilometres % 3])
}

#[step]
async fn hotels(#[input] request: &Request, _route: &Route) -> Hotel {
    pause(220).await;
    Hotel(format!("the Grand {}", request.city))
}

#[step]
async fn tip(#[input] request: &Request) -> Result<Tip, &'static str> {
    pause(9).await;
    match (request.city.as_str(), request.traveller) {
        ("Tartu", "ada") => Err("the guide has no page on Tartu"),
        _ => Ok(Tip("Walk along the river.")),
    }
}

#[step]
async fn trip(fare: &Fare, hotel: &Hotel, weather: &Weather, tip: Option<&Tip>) -> Trip {
    pause(2).await;
    Trip { euros: fare.0, hotel: hotel.0.clone(), weather: weather.0, tip: tip.map(|tip| tip.0) }
}

#[sink]
async fn save(_trip: &Trip, _account: &Account) {
    pause(7).await;
}

pub fn pipeline() -> weirline::Result<Pipeline<Request>> {
    let fares = Fares { opened: Instant::now(), asked: AtomicUsize::new(0) };
    let retry = Retry::times(2).backoff(Duration::from_millis(20));
    let breaker = CircuitBreaker::new().count_window(10).open_for(Duration::from_secs(3));
    Pipeline::builder("trips")
        .author_resolver(|request: &Request, _| request.traveller.into())
        .tag_resolver(|request, _| {
            Tags::new().with("channel", if request.traveller == "guest" { "web" } else { "app" })
        })
        .step(account)
        .step(route)
        .step(fares.wrap(retry).wrap(breaker))
        .step(weather)
        .step(hotels.wrap(Timeout::after(Duration::from_secs(2))))
        .step(tip.optional())
        .step(trip)
        .sink(save)
        .overlap(4)
        .build()
}
