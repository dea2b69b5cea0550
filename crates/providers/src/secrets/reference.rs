//! How a secret is named.

use std::fmt;

use sealift_core::{ErrorKind, Result};

pub(crate) struct Reference {
    pub(super) secret: Secret,
    /// Of a secret that is a JSON object.
    pub(super) field: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Secret {
    Aws { arn: String, region: String },
    Google { version: String, location: Option<String> },
}

impl Reference {
    /// `None` if `text` is a credential itself. Errors do not quote it, in case it is one after all.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let text = text.trim();
        let (name, field) =
            text.split_once('#').map_or((text, None), |(name, it)| (name, Some(it)));
        let (secret, form) = if name.starts_with("arn:") && name.contains(":secretsmanager:") {
            (Secret::aws(name), "arn:aws:secretsmanager:REGION:ACCOUNT:secret:NAME[#FIELD]")
        } else if name.starts_with("projects/") && name.contains("/secrets/") {
            (Secret::google(name), "projects/PROJECT/secrets/NAME[/versions/VERSION][#FIELD]")
        } else {
            return None;
        };
        let secret = secret.filter(|_| field != Some(""));
        Some(secret.map(|secret| Self { secret, field: field.map(str::to_owned) }).ok_or_else(
            || {
                ErrorKind::InvalidInput
                    .because(format!("a reference to a secret has the form {form}"))
            },
        ))
    }
}

impl Secret {
    fn aws(arn: &str) -> Option<Self> {
        match Vec::from_iter(arn.split(':'))[..] {
            ["arn", _, "secretsmanager", region, _, "secret", name]
                if is_word(region, "-") && is_word(name, "/_+=.@-") =>
            {
                Some(Self::Aws { arn: arn.to_owned(), region: region.to_owned() })
            }
            _ => None,
        }
    }

    fn google(name: &str) -> Option<Self> {
        let steps = Vec::from_iter(name.split('/'));
        let (location, rest) = match &steps[..] {
            ["projects", _, "locations", location, rest @ ..] if is_word(location, "-") => {
                (Some((*location).to_owned()), rest)
            }
            ["projects", _, rest @ ..] => (None, rest),
            _ => return None,
        };
        let version = match rest {
            ["secrets", _] => format!("{name}/versions/latest"),
            ["secrets", _, "versions", _] => name.to_owned(),
            _ => return None,
        };
        let is_valid = steps.iter().all(|step| is_word(step, "-_.:") && !step.starts_with('.'));
        is_valid.then_some(Self::Google { version, location })
    }
}

fn is_word(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Aws { arn: name, .. } | Self::Google { version: name, .. }) = self;
        f.write_str(name)
    }
}
