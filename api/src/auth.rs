//! `/v1/auth` and `/v1/tokens`

use actix_web::web::Data;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_engine::Engine;
use writgate_engine::access::{Login, MayMint, MayUseAccount, NewToken};

use crate::answer::{Answer, ok};
use crate::extract::{Auth, Body, Nothing};

#[derive(Serialize, JsonSchema)]
pub struct Token {
    /// To be sent as `Authorization: Bearer`.
    token: String,
}

pub async fn login(engine: Data<Engine>, body: Body<Login>) -> Answer<Token> {
    ok(Token { token: engine.login(body.json().await?).await? })
}

pub async fn logout(engine: Data<Engine>, Auth(member): Auth<MayUseAccount>) -> Answer<Nothing> {
    engine.logout(&member).await?;
    ok(Nothing {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Accept {
    invite_token: String,
    password: String,
}

pub async fn accept(engine: Data<Engine>, body: Body<Accept>) -> Answer<Token> {
    let Accept { invite_token, password } = body.json().await?;
    ok(Token { token: engine.set_password(&invite_token, password).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    org: String,
    email: String,
}

pub async fn ask_for_reset(engine: Data<Engine>, body: Body<Account>) -> Answer<Nothing> {
    let Account { org, email } = body.json().await?;
    engine.ask_for_reset(&org, &email).await?;
    ok(Nothing {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    password: String,
    new_password: String,
}

pub async fn change_password(
    engine: Data<Engine>,
    Auth(member): Auth<MayUseAccount>,
    body: Body<Change>,
) -> Answer<Token> {
    let Change { password, new_password } = body.json().await?;
    ok(Token { token: engine.change_password(&member, password, new_password).await? })
}

pub async fn sign_up(engine: Data<Engine>, body: Body<Login>) -> Answer<Token> {
    ok(Token { token: engine.sign_up(body.json().await?).await? })
}

pub async fn mint(engine: Data<Engine>, Auth(host): Auth<MayMint>, body: Body<NewToken>) -> Answer<Token> {
    ok(Token { token: engine.mint_token(&host, body.json().await?).await? })
}
