//! The dashboard without a browser: a cookie, and the token of its forms.

use super::{Answer, OPERATOR_KEY, Org};

#[derive(Clone)]
pub struct Session {
    pub org: Org,
    pub cookie: String,
    pub form_token: String,
}

impl Session {
    pub async fn of(org: &Org, token: &str) -> Self {
        Self::with_cookie(org, format!("writgate_session={token}"), "/account").await
    }

    pub async fn of_visitor(org: &Org) -> Self {
        Self::with_cookie(org, "writgate_login=00".into(), "/login").await
    }

    pub async fn of_operator(org: &Org) -> Self {
        let visitor = Self::of_visitor(org).await;
        let answer = visitor.send("POST", "/operator/login", &format!("password={OPERATOR_KEY}")).await;
        Self::with_cookie(
            org,
            answer.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into(),
            "/operator",
        )
        .await
    }

    async fn with_cookie(org: &Org, cookie: String, page: &str) -> Self {
        let session = Self { org: org.clone(), cookie, form_token: String::new() };
        let page = session.send("GET", page, "").await.text;
        let form_token = page.split("name=\"form_token\" value=\"").nth(1).and_then(|rest| rest.split('"').next());
        Self { form_token: form_token.unwrap_or_default().into(), ..session }
    }

    pub async fn send(&self, method: &str, path: &str, form: &str) -> Answer {
        let request = self.org.request(method, path).header("cookie", &self.cookie);
        Answer::of(if method == "GET" {
            request
        } else {
            request.body(format!("form_token={}&{form}", self.form_token))
        })
        .await
    }
}
