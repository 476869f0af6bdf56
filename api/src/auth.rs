//! `/v1/auth` and `/v1/tokens`

use actix_web::web::Data;
use serde::Deserialize;
use serde_json::json;
use writgate_engine::Engine;
use writgate_engine::access::{MayMint, MayOversee, MayRead};

use crate::extract::{Auth, Body};
use crate::{Answer, ok};

pub async fn login(engine: Data<Engine>, body: Body) -> Answer {
    ok(json!({"token": engine.login(body.json().await?).await?}))
}

pub async fn logout(engine: Data<Engine>, Auth(member): Auth<MayRead>) -> Answer {
    engine.logout(&member).await?;
    ok(json!({}))
}

pub async fn accept(engine: Data<Engine>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Accept {
        invite_token: String,
        password: String,
    }
    let Accept { invite_token, password } = body.json().await?;
    ok(json!({"token": engine.set_password(&invite_token, password).await?}))
}

pub async fn ask_for_reset(engine: Data<Engine>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Account {
        org: String,
        email: String,
    }
    let Account { org, email } = body.json().await?;
    engine.ask_for_reset(&org, &email).await?;
    ok(json!({}))
}

pub async fn change_password(engine: Data<Engine>, Auth(member): Auth<MayOversee>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Change {
        password: String,
        new_password: String,
    }
    let Change { password, new_password } = body.json().await?;
    ok(json!({"token": engine.change_password(&member, password, new_password).await?}))
}

pub async fn sign_up(engine: Data<Engine>, body: Body) -> Answer {
    ok(json!({"token": engine.sign_up(body.json().await?).await?}))
}

pub async fn mint(engine: Data<Engine>, Auth(host): Auth<MayMint>, body: Body) -> Answer {
    ok(json!({"token": engine.mint_token(&host, body.json().await?).await?}))
}
