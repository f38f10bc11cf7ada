//! What gpm's figure must be, and whether it is.

use std::fmt;

use crate::contender::Contender;

#[derive(Clone, Copy)]
pub enum Target {
    /// At most this times the lowest figure of the peers that ran.
    Best(f64),
    /// At most this times one peer's figure.
    Peer(f64, Contender),
    /// At most this times one peer's figure, plus an allowance.
    PeerPlus(f64, Contender, f64),
    AtMost(f64),
    AtLeast(f64),
}

pub struct Verdict {
    /// gpm's figure over the peer's, if the target names one.
    pub ratio: Option<f64>,
    pub met: bool,
}

impl Target {
    /// Gives `None` if a figure that the target needs is missing.
    pub fn judge(self, figure: impl Fn(Contender) -> Option<f64>) -> Option<Verdict> {
        let gpm = figure(Contender::Gpm)?;
        let absolute = |met| Verdict { ratio: None, met };
        let relative = |factor: f64, peer: f64, allowance: f64| Verdict {
            ratio: Some(gpm / peer),
            met: gpm <= factor * peer + allowance,
        };
        Some(match self {
            Self::Best(factor) => {
                let peers = Contender::ALL.into_iter().filter(|&c| c != Contender::Gpm);
                relative(factor, peers.filter_map(figure).reduce(f64::min)?, 0.0)
            }
            Self::Peer(factor, peer) => relative(factor, figure(peer)?, 0.0),
            Self::PeerPlus(factor, peer, allowance) => relative(factor, figure(peer)?, allowance),
            Self::AtMost(limit) => absolute(gpm <= limit),
            Self::AtLeast(limit) => absolute(gpm >= limit),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Best(factor) => write!(f, "{factor:?} best"),
            Self::Peer(factor, peer) => write!(f, "{factor:?} {peer}"),
            Self::PeerPlus(factor, peer, allowance) => write!(f, "{factor:?} {peer} + {allowance}"),
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::AtLeast(limit) => write!(f, "at least {limit}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn met(target: Target, figures: [Option<f64>; 4]) -> Option<bool> {
        target.judge(|c| figures[c as usize]).map(|verdict| verdict.met)
    }

    #[test]
    fn best_is_the_lowest_peer_that_ran() {
        let figures = [Some(10.0), Some(100.0), Some(20.0), None];
        assert_eq!(met(Target::Best(0.5), figures), Some(true));
        assert_eq!(met(Target::Best(0.4), figures), Some(false));
    }

    #[test]
    fn the_allowance_is_added_after_the_factor() {
        let figures = [Some(5.0), Some(2.0), None, None];
        assert_eq!(met(Target::PeerPlus(2.0, Contender::Tokio, 1.0), figures), Some(true));
        assert_eq!(met(Target::PeerPlus(2.0, Contender::Tokio, 0.5), figures), Some(false));
    }

    #[test]
    fn only_an_absolute_target_can_be_judged_without_peers() {
        let figures = [Some(2.0), None, None, None];
        assert_eq!(met(Target::Best(1.0), figures), None);
        assert_eq!(met(Target::Peer(1.0, Contender::Smol), figures), None);
        assert_eq!(met(Target::AtLeast(1.9), figures), Some(true));
        assert_eq!(met(Target::AtMost(1.9), figures), Some(false));
    }
}
