//! `restate-orders LISTEN UPSTREAM`: a service whose one durable step passes an order on, unread.

use std::error::Error;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::CONTENT_TYPE;
use hyper::{Request, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use restate_sdk::prelude::*;
use tokio::net::TcpSocket;

struct Shop {
    orders: Uri,
    http: Client<HttpConnector, Full<Bytes>>,
}

#[service]
impl Shop {
    #[handler]
    async fn order(&self, context: Context<'_>, order: Bytes) -> HandlerResult<Bytes> {
        Ok(context.run(|| place(self, order)).await?)
    }
}

async fn place(shop: &Shop, order: Bytes) -> HandlerResult<Bytes> {
    let post = Request::post(&shop.orders).header(CONTENT_TYPE, "application/json").body(order.into())?;
    Ok(shop.http.request(post).await?.collect().await?.to_bytes())
}

/// A second thread would only take a core from Restate.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, listen, upstream] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: restate-orders LISTEN UPSTREAM".into());
    };
    // Nagle's algorithm is off in both directions. Accepted connections take that from their listener.
    let (mut outward, inward) = (HttpConnector::new(), TcpSocket::new_v4()?);
    outward.set_nodelay(true);
    inward.set_nodelay(true)?;
    inward.set_reuseaddr(true)?;
    inward.bind(listen.parse()?)?;

    let shop = Shop { orders: upstream.parse()?, http: Client::builder(TokioExecutor::new()).build(outward) };
    HttpServer::new(Endpoint::builder().bind(shop).build()).serve(inward.listen(1024)?).await;
    Ok(())
}
