//! Fetches one `http://` URL: `cargo run -p gpm-hyper --example client [URL]`.
//!
//! With no URL it asks the `server` example.

use std::error::Error;

use gpm::io::AsyncWriteExt;
use gpm::net::TcpStream;
use gpm_hyper::GpmIo;
use http_body_util::BodyExt;
use hyper::client::conn::http1;
use hyper::{Request, Uri};

#[gpm::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url: Uri = std::env::args().nth(1).as_deref().unwrap_or("http://127.0.0.1:3000").parse()?;
    let (Some("http"), Some(authority)) = (url.scheme_str(), url.authority()) else {
        return Err("the URL must start with http://".into());
    };

    let address = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(80));
    let stream = TcpStream::connect(address).await?;
    let (mut sender, connection) = http1::handshake(GpmIo::new(stream)).await?;
    // This future moves the bytes. Its errors reach the request too.
    gpm::spawn(connection);

    let path = url.path_and_query().map_or("/", |path| path.as_str());
    let request = Request::get(path).header("host", authority.as_str()).body(String::new())?;
    let mut response = sender.send_request(request).await?;
    eprintln!("{}", response.status());

    let mut stdout = gpm::io::stdout();
    while let Some(frame) = response.frame().await {
        if let Some(data) = frame?.data_ref() {
            stdout.write_all(data).await?;
        }
    }
    Ok(stdout.flush().await?)
}
