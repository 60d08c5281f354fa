//! A policy's text, from one file or several.

use sayso_judge::{Cache, Policy, Source};

use crate::{Error, text};

/// The name and the markdown of each part.
#[derive(Debug)]
pub(crate) struct Text(Vec<(String, String)>);

impl Text {
    pub fn new(parts: Vec<(String, String)>) -> Result<Self, Error> {
        let own = Self(parts);
        if let Some((name, _)) = own.0.iter().find(|(_, markdown)| markdown.trim().is_empty()) {
            return Err(Error::Policy { name: name.clone(), cause: "the policy is empty".into() });
        }
        if own.0.iter().map(|(_, markdown)| markdown.len()).sum::<usize>() > text::MAX_BYTES {
            return Err(own.refused("the policy is past the limit of 1 MiB".into()));
        }
        Ok(own)
    }

    pub fn parts(&self) -> &[(String, String)] {
        &self.0
    }

    /// All of it, for a remote model.
    pub fn whole(&self) -> String {
        self.0.iter().map(|(_, markdown)| markdown.as_str()).collect::<Vec<_>>().join("\n\n")
    }

    /// Has the embedded judge read it.
    pub fn read(&self, cache: &Cache) -> Result<Policy, Error> {
        let sources: Vec<Source> = self.0.iter().map(|(name, text)| Source { name, text }).collect();
        let policy = Policy::read(&sources, cache).map_err(Error::judge)?;
        if policy.rules.is_empty() {
            let warned = policy
                .sentences
                .iter()
                .find_map(|own| Some(format!(" (line {}: {})", own.line, own.warnings.first()?)));
            let advice = "write one in English, such as \"Never force-push.\"";
            return Err(self.refused(format!("no rule was found{}; {advice}", warned.unwrap_or_default())));
        }
        Ok(policy)
    }

    fn refused(&self, cause: String) -> Error {
        Error::Policy { name: self.0.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", "), cause }
    }
}
