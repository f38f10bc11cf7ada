//! `futures-rustls` over gpm's sockets.

use std::sync::Arc;

use futures_rustls::pki_types::PrivateKeyDer;
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use futures_rustls::{TlsAcceptor, TlsConnector};
use gpm::io::{AsyncReadExt, AsyncWriteExt};

use crate::{run, tcp_pair};

/// Both ends of TLS for `localhost`, with a certificate made on the spot.
#[allow(deprecated, reason = "rustls prefers aws-lc, but ring builds much faster")]
fn ends() -> (TlsConnector, TlsAcceptor) {
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into());
    let mut roots = RootCertStore::empty();
    roots.add(issued.cert.der().clone()).unwrap();

    let client = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let chain = vec![issued.cert.into()];
    let server = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    (Arc::new(client).into(), Arc::new(server.unwrap()).into())
}

#[test]
fn more_than_a_socket_holds_is_echoed_over_tls() {
    run(async {
        let ((connector, acceptor), (near, far)) = (ends(), tcp_pair().await);
        let server = gpm::spawn(async move {
            let (reader, mut writer) = acceptor.accept(far).await?.split();
            gpm::io::copy(reader, &mut writer).await?;
            writer.close().await
        });

        let stream = connector.connect("localhost".try_into().unwrap(), near).await.unwrap();
        let (mut reader, mut writer) = stream.split();
        let sent = Vec::from_iter(0..251).repeat(32 * 1024);
        let mut echoed = Vec::new();
        let send = async {
            writer.write_all(&sent).await?;
            writer.close().await
        };
        gpm::try_join!(send, reader.read_to_end(&mut echoed)).unwrap();
        assert!(echoed == sent);
        server.await.unwrap().unwrap();
    });
}
