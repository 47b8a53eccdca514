//! Spreads federations over shards by weight.

/// One federation.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub weight: usize,
    pub shard: Option<u32>,
    pub pin: Option<u32>,
}

/// The shard that each federation should be on.
///
/// Pins are obeyed and newcomers go to the lightest shard. The others move only if that cuts the
/// heaviest shard's load by a fifth, since each move is a pause and a relisting.
pub fn assign(loads: &[Load], shards: u32) -> Vec<u32> {
    let valid = |shard: Option<u32>| shard.filter(|&shard| shard < shards);
    let staying = fill(loads, shards, |load| valid(load.pin).or(valid(load.shard)));
    let mut spread = fill(loads, shards, |load| valid(load.pin));
    let best = heaviest(loads, &spread, shards);
    if best * 5 > heaviest(loads, &staying, shards) * 4 || best == 0 {
        return staying;
    }
    // Undo each move that the gain does not depend on.
    for index in 0..loads.len() {
        let moved = std::mem::replace(&mut spread[index], staying[index]);
        if heaviest(loads, &spread, shards) > best {
            spread[index] = moved;
        }
    }
    spread
}

/// Places the federations that are not `fixed`, heaviest first, each on the lightest shard so far.
fn fill(loads: &[Load], shards: u32, fixed: impl Fn(&Load) -> Option<u32>) -> Vec<u32> {
    let mut order: Vec<_> = loads.iter().enumerate().collect();
    order.sort_by_key(|(_, load)| (fixed(load).is_none(), std::cmp::Reverse(load.weight)));
    let mut totals = vec![(0, 0); shards as usize];
    let mut placed = vec![0; loads.len()];
    for (index, load) in order {
        let lightest =
            (0..shards).min_by_key(|&shard| (totals[shard as usize], Some(shard) != load.shard));
        placed[index] = fixed(load).or(lightest).unwrap_or_default();
        let (weight, count) = &mut totals[placed[index] as usize];
        *weight += load.weight;
        *count += 1;
    }
    placed
}

fn heaviest(loads: &[Load], placed: &[u32], shards: u32) -> usize {
    let mut totals = vec![0; shards as usize];
    loads
        .iter()
        .zip(placed)
        .for_each(|(load, &shard)| totals[shard as usize] += load.weight);
    totals.into_iter().max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    fn on(shard: u32, weight: usize) -> Load {
        Load {
            weight,
            shard: Some(shard),
            pin: None,
        }
    }

    #[test]
    fn two_small_federations_balance_one_large() {
        for start in 0..8 {
            let loads = [
                on(start & 1, 400),
                on(start >> 1 & 1, 400),
                on(start >> 2, 800),
            ];
            assert_eq!(heaviest(&loads, &assign(&loads, 2), 2), 800);
        }
    }

    #[test]
    fn a_gain_of_less_than_a_fifth_moves_nothing() {
        assert_eq!(assign(&[on(0, 81), on(0, 19), on(1, 10)], 2), [0, 0, 1]);
        assert_eq!(assign(&[on(0, 80), on(0, 20), on(1, 10)], 2), [0, 1, 1]);
    }

    #[test]
    fn assignments_obey_pins_and_then_stay() {
        let mut rng = StdRng::seed_from_u64(5);
        for _ in 0..2000 {
            let shards = rng.random_range(1..5);
            let mut some = |chance| rng.random_bool(chance).then(|| rng.random_range(0..6));
            let mut loads: Vec<_> = (0..8)
                .map(|_| Load {
                    weight: some(0.9).map_or(0, |n: u32| n.pow(3) as usize),
                    shard: some(0.8),
                    pin: some(0.2),
                })
                .collect();
            let placed = assign(&loads, shards);
            for (load, &shard) in loads.iter_mut().zip(&placed) {
                assert!(shard < shards && load.pin.is_none_or(|pin| pin == shard || pin >= shards));
                load.shard = Some(shard);
            }
            assert_eq!(assign(&loads, shards), placed);
        }
    }
}
