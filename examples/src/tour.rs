//! A day of a small shop, on an embedded server: `cargo run -p recipes`.

use std::error::Error;
use std::time::Duration;

use recipes::cache::{Cache, Lookup};
use recipes::delay_queue::DelayQueue;
use recipes::leaderboard::Leaderboard;
use recipes::limiter::{Limiter, Verdict};
use recipes::lock::{Lock, fenced_write};
use redis::RedisError;
use server_bin::Server;

const MINUTE: Duration = Duration::from_secs(60);

fn main() -> Result<(), Box<dyn Error>> {
    let server = Server::start("")?;
    let redis = &mut redis::Client::open(server.url())?.get_connection()?;

    let limiter = Limiter { prefix: "orders:".into(), limit: 2, window: 60 * MINUTE };
    let prices = Cache {
        prefix: "price:".into(),
        lifetime: 60 * MINUTE,
        absent_lifetime: MINUTE,
        lease: MINUTE,
    };
    let (receipts, sales) = (DelayQueue::new("receipts"), Leaderboard::new("sales"));

    for (customer, item) in [("ada", "tea"), ("ada", "jam"), ("ada", "tea"), ("bob", "tea")] {
        if limiter.check(redis, customer)? != Verdict::Allowed {
            println!("{customer} has ordered enough for now");
            continue;
        }
        let ask_database = || {
            println!("the database is asked for the price of {item}");
            Ok::<_, RedisError>(Some(b"3".to_vec()))
        };
        if let Lookup::Found(price) = prices.get(redis, item, MINUTE, ask_database)? {
            sales.add(redis, item, str::from_utf8(&price)?.parse()?)?;
            receipts.schedule(redis, customer.as_bytes(), Duration::ZERO)?;
        }
    }

    let mut sent = 0;
    while let Some(job) = receipts.take(redis, MINUTE)? {
        sent += 1;
        receipts.finish(redis, &job.id)?;
    }

    let mut closing = Lock::new("closing", MINUTE);
    if let Some(fence) = closing.try_acquire(redis)? {
        let report = format!("{sent} receipts, sales {:?}", sales.page(redis, 0, 10)?);
        if fenced_write(redis, "report", fence, &report)? {
            println!("{report}");
        }
        closing.release(redis)?;
    }
    Ok(server.stop()?)
}
