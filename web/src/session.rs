//! Who a request is from: a member, the operator, or a visitor who has not signed in.
//!
//! Every handler takes one of these, and each checks a form's token, so none can forget to.

use std::ops::Deref;
use std::pin::Pin;

use actix_web::cookie::{Cookie, SameSite};
use actix_web::http::Method;
use actix_web::web::{self, Data};
use actix_web::{FromRequest, HttpRequest, HttpResponse, dev};
use writgate_domain::refusal::Refusal;
use writgate_engine::Engine;
use writgate_engine::access::{Access, MayAdminister, MayOversee, MayRead, Permission, Principal, SESSION_LIFE};
use writgate_engine::operator::Operator;

use crate::fields::Fields;
use crate::page::{PageError, redirect};

pub const SESSION_COOKIE: &str = "writgate_session";
pub const OPERATOR_COOKIE: &str = "writgate_operator";
/// Stands in for a session before there is one, so that another site cannot sign a browser in.
const VISITOR_COOKIE: &str = "writgate_login";

type Extracting<T> = Pin<Box<dyn Future<Output = Result<T, PageError>>>>;

/// What any request to the dashboard has.
pub struct Visit {
    pub engine: Data<Engine>,
    pub query: Fields,
    pub form: Fields,
    /// Why the form was not taken. Its page is then shown again, with what was typed.
    pub refusal: Option<Refusal>,
    pub cookie: String,
}

impl Visit {
    async fn read(
        request: &HttpRequest,
        body: web::Payload,
        cookie: String,
        member: Option<&Principal>,
    ) -> Result<Self, PageError> {
        let (engine, query) = (engine(request), Fields::parse(request.query_string().as_bytes()));
        Ok(Self {
            form: Fields::of_form(&engine, request, body, &cookie, member).await?,
            engine,
            query,
            refusal: None,
            cookie,
        })
    }

    /// Keeps a refusal for the page to show.
    pub fn note<T>(&mut self, outcome: Result<T, impl Into<PageError>>) -> Option<T> {
        outcome.map_err(|error| self.refusal = error.into().into_refusal()).ok()
    }

    /// The same, for a form whose own page shows what it made. It comes back empty once it is taken.
    pub fn take<T>(&mut self, outcome: Result<T, impl Into<PageError>>) -> Option<T> {
        self.note(outcome).inspect(|_| self.form = Fields::default())
    }

    /// Redirects, and gives the browser a cookie. An empty one takes it away.
    pub fn leave(&self, to: &str, name: &str, value: String) -> HttpResponse {
        let (mut response, mut cookie) = (redirect(to), cookie(&self.engine, name, value));
        let life = if cookie.value().is_empty() { std::time::Duration::ZERO } else { SESSION_LIFE };
        cookie.set_max_age(life.try_into().ok());
        response.add_cookie(&cookie).expect("a token is a valid cookie");
        response
    }
}

/// A signed-in member who has the permission `P`.
pub struct Member<P = MayOversee> {
    pub visit: Visit,
    pub access: Access<P>,
    pub reader: Access<MayRead>,
}

pub type Admin = Member<MayAdminister>;

/// A member who may be able to do nothing but sign out.
pub struct SignedIn {
    pub visit: Visit,
    pub principal: Principal,
}

pub struct Console {
    pub visit: Visit,
    pub operator: Operator,
}

pub struct Visitor(pub Visit);

impl<P> Deref for Member<P> {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

impl Deref for Console {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

impl<P> Member<P> {
    /// The same member, for a page that asks for another permission.
    pub async fn with<Q: Permission>(self) -> Result<Member<Q>, PageError> {
        Ok(Member { access: self.reader.clone().require().await?, visit: self.visit, reader: self.reader })
    }
}

impl Visitor {
    pub fn own_cookie(&self) -> Cookie<'static> {
        cookie(&self.0.engine, VISITOR_COOKIE, self.0.cookie.clone())
    }
}

impl<P: Permission + 'static> FromRequest for Member<P> {
    type Error = PageError;
    type Future = Extracting<Self>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        extract(request, payload, async |request, body| {
            let (token, principal) = signed_in(&request).await?;
            // Every member may read, unless their organisation is suspended.
            let reader = principal.clone().require().await.map_err(|error| PageError::ShutOut {
                refusal: Box::new(error.into_refusal()),
                form_token: engine(&request).form_token(&token),
            })?;
            let access = principal.clone().require().await?;
            Ok(Self { visit: Visit::read(&request, body, token, Some(&principal)).await?, access, reader })
        })
    }
}

impl FromRequest for SignedIn {
    type Error = PageError;
    type Future = Extracting<Self>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        extract(request, payload, async |request, body| {
            let (token, principal) = signed_in(&request).await?;
            Ok(Self { visit: Visit::read(&request, body, token, None).await?, principal })
        })
    }
}

impl FromRequest for Console {
    type Error = PageError;
    type Future = Extracting<Self>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        extract(request, payload, async |request, body| {
            let token = read_cookie(&request, OPERATOR_COOKIE);
            let operator =
                engine(&request).operator_session(&token).await?.ok_or(PageError::SignIn("/operator/login".into()))?;
            Ok(Self { visit: Visit::read(&request, body, token, None).await?, operator })
        })
    }
}

impl FromRequest for Visitor {
    type Error = PageError;
    type Future = Extracting<Self>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        extract(request, payload, async |request, body| {
            let known = Some(read_cookie(&request, VISITOR_COOKIE))
                .filter(|it| !it.is_empty() && it.chars().all(|it| it.is_ascii_hexdigit()));
            Ok(Self(Visit::read(&request, body, known.unwrap_or_else(writgate_engine::random_token), None).await?))
        })
    }
}

/// The token of the session, and its member.
async fn signed_in(request: &HttpRequest) -> Result<(String, Principal), PageError> {
    let token = read_cookie(request, SESSION_COOKIE);
    let Some(principal) = engine(request).authenticate_session(&token).await? else {
        // A form is not sent again after signing in: its page is shown again.
        let page = match request.method() {
            &Method::GET => request.uri().path_and_query().map(ToString::to_string),
            _ => request
                .headers()
                .get("referer")
                .and_then(|it| Some(url::Url::parse(it.to_str().ok()?).ok()?.path().to_owned())),
        };
        return Err(PageError::SignIn(format!("/login?{}", Fields::default().with("next", &page.unwrap_or_default()))));
    };
    Ok((token, principal))
}

/// The body is not read until `read` has checked who sent it.
fn extract<T>(
    request: &HttpRequest,
    payload: &mut dev::Payload,
    read: impl AsyncFnOnce(HttpRequest, web::Payload) -> Result<T, PageError> + 'static,
) -> Extracting<T> {
    let (request, body) = (request.clone(), web::Payload::from_request(request, payload).into_inner());
    Box::pin(async move { read(request, body.map_err(|error| Refusal::invalid_input(error.to_string()))?).await })
}

fn engine(request: &HttpRequest) -> Data<Engine> {
    request.app_data::<Data<Engine>>().expect("the server gives each worker an engine").clone()
}

pub fn read_cookie(request: &HttpRequest, name: &str) -> String {
    request
        .cookie(cookie(&engine(request), name, String::new()).name())
        .map(|cookie| cookie.value().to_owned())
        .unwrap_or_default()
}

/// Lax, so that a review link in a mail or a chat opens signed in. The prefix keeps a neighbouring host from setting it.
pub fn cookie(engine: &Engine, name: &str, value: String) -> Cookie<'static> {
    let is_secure = engine.public_url().starts_with("https:");
    let name = if is_secure { format!("__Host-{name}") } else { name.to_owned() };
    Cookie::build(name, value).path("/").http_only(true).same_site(SameSite::Lax).secure(is_secure).finish()
}
