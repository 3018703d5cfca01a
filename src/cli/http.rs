//! Serves the metrics page. No client can hold more than one of a fixed number of places, or hold it for long.

use anyhow::{Context, Result};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// One more ends the oldest, so a scrape gets through a crowd of idle connections.
const MOST_CONNECTIONS: usize = 128;
/// The request line and the headers. This is the least that hyper takes.
const LONGEST_REQUEST: usize = 8192;
const TIME_TO_ASK: Duration = Duration::from_secs(5);
/// Prometheus gives a scrape ten seconds by default.
const TIME_TO_READ: Duration = Duration::from_secs(20);
/// If no connection can be accepted for this long, a restart is the best hope.
const TIME_TO_RECOVER: Duration = Duration::from_secs(5);

pub type Page = watch::Receiver<Bytes>;

/// Returns only if it cannot go on.
pub fn serve(listener: std::net::TcpListener, page: Page) -> Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { accept_all(TcpListener::from_std(listener)?, page).await })
}

async fn accept_all(listener: TcpListener, page: Page) -> Result<()> {
    let mut connections: VecDeque<JoinHandle<()>> = VecDeque::new();
    let mut failing_since = None;
    loop {
        let accepted = listener.accept().await;
        connections.retain(|connection| !connection.is_finished());
        // Without a descriptor to spare, ending a connection frees one.
        if (accepted.is_err() || connections.len() >= MOST_CONNECTIONS)
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
            oldest.await.ok();
        } else if let Err(error) = accepted {
            if failing_since.get_or_insert_with(Instant::now).elapsed() >= TIME_TO_RECOVER {
                return Err(error).context("cannot accept connections");
            }
            tokio::time::sleep(TIME_TO_RECOVER / 100).await;
            continue;
        }
        if let Ok((stream, _)) = accepted {
            failing_since = None;
            connections.push_back(tokio::spawn(answer(stream, page.clone())));
            // A request that has arrived is answered before newer connections can push it out.
            tokio::task::yield_now().await;
        }
    }
}

async fn answer(stream: TcpStream, page: Page) {
    let service = hyper::service::service_fn(|request| std::future::ready(respond(&request, &page)));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(TIME_TO_ASK)
        .max_buf_size(LONGEST_REQUEST)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    tokio::time::timeout(TIME_TO_READ, connection).await.ok();
}

fn respond(request: &Request<Incoming>, page: &Page) -> hyper::http::Result<Response<Full<Bytes>>> {
    let (status, text) = match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => (StatusCode::OK, page.borrow().clone()),
        (_, "/metrics") => (StatusCode::METHOD_NOT_ALLOWED, "resptap serves GET /metrics\n".into()),
        _ => (StatusCode::NOT_FOUND, "resptap serves GET /metrics\n".into()),
    };
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, prometheus_client::encoding::prometheus_text::CONTENT_TYPE)
        .body(text.into())
}
