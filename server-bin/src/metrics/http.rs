//! As much of HTTP/1.1 as a scraper needs: one `GET` or `HEAD` a connection.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

const MAX_REQUEST_BYTES: usize = 8 * 1024;
const MAX_HEADERS: usize = 64;
/// How long a peer that says nothing, or does not leave, may keep one of the few connections.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Status {
    Ok,
    BadRequest,
    NotFound,
    BadMethod,
    Timeout,
    TooLarge,
    Unavailable,
}

impl Status {
    fn text(self) -> &'static str {
        match self {
            Self::Ok => "200 OK",
            Self::BadRequest => "400 Bad Request",
            Self::NotFound => "404 Not Found",
            Self::BadMethod => "405 Method Not Allowed",
            Self::Timeout => "408 Request Timeout",
            Self::TooLarge => "431 Request Header Fields Too Large",
            Self::Unavailable => "503 Service Unavailable",
        }
    }
}

pub struct Request {
    /// Without the query.
    pub path: String,
    pub wants_body: bool,
}

/// Gives the request, or the status that refuses it.
pub async fn read_request(stream: &mut TcpStream) -> io::Result<Result<Request, Status>> {
    let (mut input, mut len) = (vec![0; MAX_REQUEST_BYTES], 0);
    let deadline = Instant::now() + PATIENCE;
    while len < input.len() {
        let Ok(read) = timeout_at(deadline, stream.read(&mut input[len..])).await else {
            return Ok(Err(Status::Timeout));
        };
        match read? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            bytes => len += bytes,
        }
        if let Some(outcome) = parse(&input[..len]).transpose() {
            return Ok(outcome);
        }
    }
    Ok(Err(Status::TooLarge))
}

fn parse(input: &[u8]) -> Result<Option<Request>, Status> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match (request.parse(input), request.method, request.path) {
        (Ok(httparse::Status::Partial), ..) => Ok(None),
        (Ok(_), Some(method @ ("GET" | "HEAD")), Some(target)) => {
            let path = target.split_once('?').map_or(target, |(path, _)| path);
            Ok(Some(Request { path: path.into(), wants_body: method == "GET" }))
        }
        (Ok(_), ..) => Err(Status::BadMethod),
        (Err(httparse::Error::TooManyHeaders), ..) => Err(Status::TooLarge),
        (Err(_), ..) => Err(Status::BadRequest),
    }
}

pub struct Response {
    pub status: Status,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    pub fn line(status: Status, text: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: format!("{text}\n") }
    }

    /// Sends it, and ends the connection.
    pub async fn send(self, stream: &mut TcpStream, with_body: bool) -> io::Result<()> {
        let Self { status, content_type, body } = self;
        let text = format!(
            "HTTP/1.1 {}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
             Allow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
            status.text(),
            body.len(),
            if with_body { &body } else { "" },
        );
        stream.write_all(text.as_bytes()).await?;
        stream.shutdown().await?;
        // Closing with input unread would reset the connection, and could lose the response.
        timeout(PATIENCE, tokio::io::copy(stream, &mut tokio::io::sink())).await?.map(drop)
    }
}

impl From<Status> for Response {
    fn from(status: Status) -> Self {
        Self::line(status, status.text())
    }
}
