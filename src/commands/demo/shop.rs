//! The Northwind shop: it saves what it is sent, and is sometimes too slow to say so.

use std::collections::HashMap;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use actix_web::web::{self, Data, Json, Path, Query};
use actix_web::{App, HttpResponse, HttpServer};
use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

/// Longer than anyone waits.
const LOST_FOR: Duration = Duration::from_secs(3);
const FIRST_ID: usize = 11076;

pub struct Shop {
    pub url: String,
    pub mail_port: u16,
    books: Data<Books>,
}

#[derive(Default)]
struct Books {
    records: Mutex<HashMap<String, Vec<Value>>>,
    loses_next_answer: AtomicBool,
}

impl Shop {
    pub fn start(listener: TcpListener, for_mail: TcpListener) -> Result<Self> {
        let books = Data::<Books>::default();
        let mailbag = books.clone();
        let mail_port = super::mail::serve(for_mail, move |mail| {
            mailbag.records.lock().entry("mail".into()).or_default().push(mail)
        })?;
        let shop = Self { url: format!("http://{}", listener.local_addr()?), mail_port, books: books.clone() };
        let app = move || {
            App::new()
                .app_data(books.clone())
                .route("/slots", web::get().to(slots))
                .service(web::resource("/{kind:orders|shipments|bookings|mail}").get(list).post(save))
        };
        tokio::spawn(HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run());
        Ok(shop)
    }

    pub fn lose_next_answer(&self) {
        self.books.loses_next_answer.store(true, Relaxed);
    }

    /// How many of `kind` have this value in `field`, by the shop's own books.
    pub fn count(&self, kind: &str, field: &str, value: &str) -> usize {
        self.books.records.lock().get(kind).into_iter().flatten().filter(|record| record[field] == value).count()
    }
}

async fn save(books: Data<Books>, kind: Path<String>, Json(mut record): Json<Map<String, Value>>) -> HttpResponse {
    {
        let mut all = books.records.lock();
        if record.get("slot_token").is_some_and(|token| is_booked(&all, token)) {
            return HttpResponse::Conflict().json(json!({"error": "That slot has been taken."}));
        }
        record.insert("id".into(), (FIRST_ID + all.values().map(Vec::len).sum::<usize>()).into());
        all.entry(kind.into_inner()).or_default().push(record.clone().into());
    }
    // Large orders are the ones that need approval, so a reviewer gets to see an answer lost too.
    let is_large = record.get("quantity").and_then(Value::as_u64).is_some_and(|quantity| quantity > 100);
    if books.loses_next_answer.swap(false, Relaxed) || is_large {
        tokio::time::sleep(LOST_FOR).await;
    }
    HttpResponse::Created().json(record)
}

async fn list(books: Data<Books>, kind: Path<String>, Query(wanted): Query<HashMap<String, String>>) -> HttpResponse {
    let all = books.records.lock();
    let found = all
        .get(&*kind)
        .into_iter()
        .flatten()
        .filter(|record| wanted.iter().all(|(field, value)| record[field] == **value));
    HttpResponse::Ok().json(json!({kind.as_str(): Vec::from_iter(found)}))
}

async fn slots(books: Data<Books>, Query(wanted): Query<HashMap<String, String>>) -> HttpResponse {
    let slot = |time: &str| json!({"id": time.replace(':', ""), "label": time, "slot_token": format!("slot/{}/{time}", wanted.get("date").map_or("", String::as_str))});
    let free = ["10:00", "14:00", "16:00"]
        .map(slot)
        .into_iter()
        .filter(|slot| !is_booked(&books.records.lock(), &slot["slot_token"]));
    HttpResponse::Ok().json(json!({"slots": Vec::from_iter(free)}))
}

fn is_booked(records: &HashMap<String, Vec<Value>>, token: &Value) -> bool {
    records.get("bookings").into_iter().flatten().any(|booking| booking["slot_token"] == *token)
}
