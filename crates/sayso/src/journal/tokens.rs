//! The tokens by which a server knows its agents and approvers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use sayso_effects::words::excerpt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::chain::Entry;
use super::store::{Fault, random, values};
use super::{Journal, digest, millis, time};
use crate::Error;

const COLUMNS: &str = "id, name, role, policy, created, revoked";

type Columns = (String, String, String, Option<String>, i64, Option<i64>);
/// The tokens that some requests gave, by their digests.
pub(super) type Found = Result<Arc<HashMap<String, Token>>, Fault>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Agent,
    Approver,
}

/// All but its secret.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Token {
    pub id: String,
    /// Several tokens may share one, and are then one agent or person.
    pub name: String,
    pub role: Role,
    /// The policy that judges an agent's calls.
    pub policy: Option<String>,
    #[serde(with = "humantime_serde")]
    pub created: SystemTime,
    #[serde(with = "humantime_serde")]
    pub revoked: Option<SystemTime>,
}

impl Role {
    pub fn word(self) -> &'static str {
        if self == Self::Agent { "agent" } else { "approver" }
    }
}

fn token((id, name, role, policy, created, revoked): Columns) -> Token {
    let role = if role == Role::Approver.word() { Role::Approver } else { Role::Agent };
    Token { id, name, role, policy, created: time(created), revoked: revoked.map(time) }
}

/// Names have one case, as rate limits do not tell two apart.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "._@-".contains(c))
}

#[doc(hidden)]
impl Journal {
    /// Makes a token, and gives its secret, which is not kept.
    pub fn create_token(&self, name: Option<&str>, role: Role, policy: Option<&str>) -> Result<String, Error> {
        if let Some(wrong) = name.into_iter().chain(policy).find(|own| !is_name(own)) {
            let rule = "a name has up to 64 of a-z, 0-9, `.`, `_`, `@` and `-`";
            return Err(Error::Refused(format!("`{}` is not a name: {rule}", excerpt(wrong))));
        }
        self.write(|sql| {
            let (id, secret) = (hex::encode(random::<4>()?), format!("sayso_{}", hex::encode(random::<32>()?)));
            let name = name.map_or_else(|| format!("{}-{id}", role.word()), Into::into);
            let row = values![&id, digest(secret.as_bytes()), &name, role.word(), policy, millis(SystemTime::now())];
            sql.execute("INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL)", row)?;
            Entry::new("token", None)
                .append(sql, &json!({"id": id, "name": name, "role": role, "policy": policy}))
                .map(|()| secret)
        })
    }

    pub fn tokens(&self) -> Result<Vec<Token>, Error> {
        Ok(self
            .read(|sql| sql.all(&format!("SELECT {COLUMNS} FROM tokens ORDER BY created, id"), values![]))?
            .into_iter()
            .map(token)
            .collect())
    }

    /// The token with this secret, unless it is revoked.
    pub fn token(&self, secret: &str) -> Result<Option<Token>, Error> {
        let own = digest(secret.as_bytes());
        // Requests that come together share a query, which begins after the last of them came.
        let found = self.lookups().run(own.clone(), |digests| {
            // A request comes here first, and so finds any connection that has died while idle.
            vec![self.find_tokens(&digests).or_else(|_| self.find_tokens(&digests)); digests.len()]
        });
        let found = found.unwrap_or(Err(Fault::Store("Sayso failed".into())));
        Ok(found.map_err(|fault| self.error(fault))?.get(&own).cloned())
    }

    fn find_tokens(&self, digests: &[String]) -> Found {
        self.try_read(|sql| {
            let query =
                format!("SELECT digest, {COLUMNS} FROM tokens WHERE digest {} AND revoked IS NULL", sql.among());
            let rows = sql.all(&query, values![json!(digests).to_string()])?.into_iter();
            let entry = |(digest, id, name, role, policy, created, revoked)| {
                (digest, token((id, name, role, policy, created, revoked)))
            };
            Ok(Arc::new(rows.map(entry).collect()))
        })
    }

    /// Revokes the tokens with an id or a name, and says how many.
    pub fn revoke_tokens(&self, which: &str) -> Result<usize, Error> {
        self.write(|sql| {
            let revoke = "UPDATE tokens SET revoked = ?2 WHERE (id = ?1 OR name = ?1) AND revoked IS NULL RETURNING id";
            let ids: Vec<String> =
                sql.all(revoke, values![which, millis(SystemTime::now())])?.into_iter().map(|(id,)| id).collect();
            if ids.is_empty() {
                return Err(Fault::Refused(format!("no token in use has the id or name `{}`", excerpt(which))));
            }
            Entry::new("token", None).append(sql, &json!({"revoked": ids})).map(|()| ids.len())
        })
    }
}
