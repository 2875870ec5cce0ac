//! The two requests that fetch a file.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub(super) type Failure = Box<dyn std::error::Error>;

const CONNECTING: Duration = Duration::from_secs(30);
/// A mirror may have to fetch the file itself before it answers.
const SILENCE: Duration = Duration::from_secs(300);

pub(super) struct Client(Agent);

/// What the hub says of a file.
pub(super) struct About {
    pub(super) commit: Option<String>,
    pub(super) size: Option<u64>,
}

impl Client {
    pub(super) fn new() -> Self {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots
            .iter()
            .map(|der| Certificate::from_der(der).to_owned());
        #[expect(deprecated, reason = "aws-lc is slow to build, and no secret is sent")]
        let ciphers = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::from(roots))
            .unversioned_rustls_crypto_provider(Arc::new(ciphers));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(CONNECTING))
            .timeout_per_read(Some(SILENCE));
        Self(config.build().into())
    }

    pub(super) fn describe(&self, url: &str) -> Result<About, Failure> {
        // Large files redirect to a store that knows nothing of commits.
        let response = self.0.head(url).config().max_redirects(0).build().call()?;
        let header = |name| response.headers().get(name)?.to_str().ok();
        let size = match response.status().is_redirection() {
            true => header("x-linked-size"),
            false => header("content-length"),
        };
        Ok(About {
            commit: header("x-repo-commit").map(String::from),
            size: size.and_then(|size| size.parse().ok()),
        })
    }

    /// Writes what `url` holds to `file`, with a progress bar if there is a terminal.
    pub(super) fn copy(
        &self,
        url: &str,
        name: &str,
        size: Option<u64>,
        file: &mut File,
    ) -> Result<(), Failure> {
        let body = self.0.get(url).call()?.into_body();
        let size = size.or(body.content_length());
        let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes}  {msg}")?;
        let progress = size.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let progress = (progress.with_style(style))
            .with_message(name.to_owned())
            .with_finish(ProgressFinish::AndClear);
        let copied = io::copy(&mut progress.wrap_read(body.into_reader()), file)?;
        match size {
            Some(size) if size != copied => Err(format!("{copied} bytes came, not {size}").into()),
            _ => Ok(()),
        }
    }
}
