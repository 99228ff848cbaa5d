//! The yardstick of `bench/streams.py`: a consumer of JetStream that only acknowledges.
//!
//! Usage: `bare_consumer URL STREAM COUNT each|batch`. With `each` it acknowledges every message,
//! as the client's examples do. With `batch` one acknowledgement covers a thousand.

use async_nats::jetstream::consumer::{AckPolicy, pull};
use futures_util::StreamExt;

/// As many as Weirline pulls at a time.
const BATCH: usize = 1000;

#[tokio::main]
async fn main() -> Result<(), async_nats::Error> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [url, stream, count, mode] = &arguments[..] else {
        return Err("usage: bare_consumer URL STREAM COUNT each|batch".into());
    };
    let (count, is_each): (usize, _) = (count.parse()?, mode == "each");
    let client = async_nats::connect(url).await?;
    let config = pull::Config {
        durable_name: Some(format!("bare-{}", std::process::id())),
        ack_policy: if is_each { AckPolicy::Explicit } else { AckPolicy::All },
        max_ack_pending: 20 * BATCH as i64,
        ..pull::Config::default()
    };
    let stream = async_nats::jetstream::new(client.clone()).get_stream(stream).await?;
    let consumer = stream.create_consumer(config).await?;
    let mut messages = consumer.stream().max_messages_per_batch(BATCH).messages().await?;
    for number in 1..=count {
        let message = messages.next().await.ok_or("the stream has ended")??;
        if number == count {
            message.double_ack().await?;
        } else if is_each || number % BATCH == 0 {
            message.ack().await?;
        }
    }
    Ok(())
}
