//! The ways in: a password, single sign-on, an invitation or a reset, and signing up.

use actix_web::HttpRequest;
use askama::Template;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::access::Login;

use crate::frame::Frame;
use crate::page::{Answer, redirect};
use crate::session::{OPERATOR_COOKIE, SESSION_COOKIE, SignedIn, Visitor, cookie, read_cookie};

const SSO_COOKIE: &str = "writgate_sso";

#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    Password,
    Invitation,
    Reset,
    Forgotten,
    SignUp,
    Operator,
}

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage {
    frame: Frame,
    door: Door,
    allows_sign_up: bool,
}

#[derive(Template)]
#[template(path = "leaving.html")]
struct LeavingPage {
    url: String,
}

pub async fn show(visitor: Visitor, door: Door) -> Answer {
    let page = LoginPage { frame: Frame::bare(&visitor.0), allows_sign_up: visitor.0.engine.allows_sign_up(), door };
    if page.door == Door::SignUp && !page.allows_sign_up {
        return Err(Refusal::not_found("page").into());
    }
    let mut response = page.frame.render(&page)?;
    response.add_cookie(&visitor.own_cookie()).expect("hexadecimal is a valid cookie");
    Ok(response)
}

pub async fn submit(mut visitor: Visitor, door: Door) -> Answer {
    let Visitor(visit) = &mut visitor;
    let (engine, form) = (&visit.engine, &visit.form);
    let login = Login {
        org: form.text("org").into(),
        email: form.text("email").into(),
        password: form.text("password").into(),
    };
    let enter = |token| visit.leave(own_path(form.text("next")), SESSION_COOKIE, token);
    let outcome = match door {
        Door::Invitation | Door::Reset => engine.set_password(form.text("token"), login.password).await.map(enter),
        Door::SignUp => engine.sign_up(login).await.map(enter),
        Door::Forgotten => {
            engine.ask_for_reset(&login.org, &login.email).await.map(|()| redirect("/login?done=mailed"))
        }
        Door::Operator => {
            let session =
                async { engine.open_operator_session(engine.authenticate_operator(Some(&login.password))?).await };
            session.await.map(|token| visit.leave("/operator", OPERATOR_COOKIE, token))
        }
        Door::Password => engine.login(login).await.map(enter),
    };
    match visit.note(outcome) {
        Some(response) => Ok(response),
        None => show(visitor, door).await,
    }
}

/// The content security policy keeps a form from redirecting to another site, so a page leads on.
pub async fn begin_sso(mut visitor: Visitor) -> Answer {
    let Visitor(visit) = &mut visitor;
    let begun = visit.engine.begin_sso(visit.form.text("org"), own_path(visit.form.text("next"))).await;
    let Some((url, attempt)) = visit.note(begun) else { return show(visitor, Door::Password).await };
    let attempt = cookie(&visit.engine, SSO_COOKIE, attempt);
    let mut response = Frame::default().render(&LeavingPage { url })?;
    response.add_cookie(&attempt).expect("a token is a valid cookie");
    Ok(response)
}

pub async fn finish_sso(mut visitor: Visitor, request: HttpRequest) -> Answer {
    let Visitor(visit) = &mut visitor;
    let answer = std::mem::take(&mut visit.query);
    let finished: writgate_engine::Result<_> = match answer.has("error") {
        true => Err(Refusal::new(Code::AuthRequired, "The identity provider did not sign you in.", "").into()),
        false => {
            visit.engine.finish_sso(&read_cookie(&request, SSO_COOKIE), answer.text("state"), answer.text("code")).await
        }
    };
    let Some((token, next)) = visit.note(finished) else { return show(visitor, Door::Password).await };
    let mut response = visit.leave(&next, SESSION_COOKIE, token);
    response.add_removal_cookie(&cookie(&visit.engine, SSO_COOKIE, String::new())).expect("an empty cookie is valid");
    Ok(response)
}

pub async fn logout(SignedIn { visit, principal }: SignedIn) -> Answer {
    visit.engine.logout(&principal).await?;
    Ok(visit.leave("/login", SESSION_COOKIE, String::new()))
}

/// Anything else could lead to another site.
fn own_path(path: &str) -> &str {
    let is_plain = path.len() < 1000 && path.chars().all(|it| it.is_ascii_alphanumeric() || "/_-?=&%+.".contains(it));
    if is_plain && path.starts_with('/') && !path.contains("//") { path } else { "/" }
}
