use futures::FutureExt;
use tokio::time::Instant;

use super::lane::Priority::{self, High, Low, Normal, Urgent};
use super::lane::{Lane, SLOW_JOB, WIDEST, WIDEST_BESIDE_OTHERS};
use super::work::{POSTPONED_SHARE, Place, Queue};

type Key = (&'static str, usize);

fn at(priority: Priority) -> impl Fn(&Key) -> Place {
    move |key| Place { lane: key.0.into(), priority }
}

fn startable(queue: &Queue<Key>) -> Vec<Key> {
    std::iter::from_fn(|| queue.next().now_or_never()).collect()
}

/// Ends every running job, and says how many start in their place.
fn replace_running(queue: &Queue<Key>) -> usize {
    queue.running().into_iter().for_each(|key| queue.finish(key, false, at(Normal)));
    startable(queue).len()
}

#[tokio::test]
async fn a_burst_in_one_lane_does_not_hold_up_another() {
    let queue = Queue::default();
    (0..1000).for_each(|n| queue.add(("busy", n), at(Normal)));
    assert!(startable(&queue).into_iter().eq((0..Normal.width()).map(|n| ("busy", n))));
    queue.add(("quiet", 0), at(Normal));
    assert_eq!(startable(&queue), [("quiet", 0)]);
}

#[tokio::test]
async fn a_lane_widens_while_its_jobs_are_quick_and_never_takes_every_place() {
    let queue = Queue::default();
    (0..1000).for_each(|n| queue.add(("busy", n), at(Normal)));
    assert_eq!([(); 4].map(|()| replace_running(&queue)), [Normal.width(), 2 * Normal.width(), WIDEST, WIDEST]);
    queue.add(("quiet", 0), at(Normal));
    assert_eq!(startable(&queue), [("quiet", 0)]);
    queue.running().into_iter().filter(|key| key.0 == "busy").for_each(|key| queue.finish(key, false, at(Normal)));
    assert_eq!(startable(&queue).len(), WIDEST_BESIDE_OTHERS);
}

#[tokio::test]
async fn many_lanes_together_get_no_more_than_two() {
    let queue = Queue::default();
    (0..1000).for_each(|n| ["a", "b", "c"].into_iter().for_each(|lane| queue.add((lane, n), at(Normal))));
    assert_eq!([(); 6].map(|()| replace_running(&queue)), [2 * Normal.width(); 6]);
}

#[test]
fn one_slow_job_narrows_a_lane_again() {
    let (mut lane, now) = (Lane::new("lane"), Instant::now());
    lane.queued.insert((Normal, 0), 0);
    (1..=Normal.width()).for_each(|key| lane.start(&key, Normal, now));
    (0..10).for_each(|_| lane.adapt(SLOW_JOB / 2, true));
    assert!(lane.can_start(Normal, now));
    lane.adapt(SLOW_JOB, true);
    assert!(!lane.can_start(Normal, now));
}

#[tokio::test]
async fn a_lane_is_crowded_only_by_its_own_normal_work() {
    let queue = Queue::default();
    (0..1000).for_each(|n| queue.add(("burst", n), at(Normal)));
    (1..1000).for_each(|n| queue.add(("sweep", n), at(Low)));
    queue.add(("sweep", 0), at(Normal));
    startable(&queue);
    assert!(queue.is_crowded(&("burst", 0)) && !queue.is_crowded(&("sweep", 0)));
    assert_eq!([queue.depth_of("burst"), queue.depth_of("idle")], [1000 - Normal.width(), 0]);
}

#[tokio::test]
async fn urgent_work_starts_though_every_other_place_is_taken_and_it_was_queued_last() {
    let queue = Queue::default();
    for (offset, priority) in [(0, Normal), (1000, Low), (2000, High)] {
        (0..1000).for_each(|n| ["a", "b"].into_iter().for_each(|lane| queue.add((lane, offset + n), at(priority))));
    }
    startable(&queue);
    queue.add(("a", 1999), at(Urgent));
    assert_eq!(startable(&queue), [("a", 1999)]);
}

#[tokio::test]
async fn urgent_work_has_a_head_start_in_its_own_lane_only_and_not_for_ever() {
    let queue = Queue::default();
    queue.add(("a", 0), at(Normal));
    queue.add(("b", 0), at(Normal));
    queue.add(("a", 1), at(Urgent));
    assert_eq!(startable(&queue), [("a", 1), ("b", 0)]);
    assert_eq!(queue.next().await, ("a", 0));
}

#[tokio::test]
async fn a_key_added_while_it_runs_runs_once_more() {
    let (queue, key) = (Queue::default(), ("lane", 0));
    queue.add(key, at(Normal));
    queue.next().await;
    (0..3).for_each(|_| queue.add(key, at(Normal)));
    assert_eq!(queue.next().now_or_never(), None);
    queue.finish(key, false, at(Normal));
    assert_eq!((queue.next().await, queue.depth()), (key, 0));
}

#[tokio::test]
async fn postponed_work_goes_after_what_waits_but_is_not_starved() {
    let (queue, first) = (Queue::default(), ("lane", 0));
    (0..1000).for_each(|n| queue.add(("lane", n), at(Normal)));
    assert!(queue.next().await == first && queue.postpone(&first));
    queue.finish(first, false, at(Normal));
    let mut overtaken_by = 0;
    while let key @ (_, 1..) = queue.next().await {
        queue.finish(key, false, at(Normal));
        overtaken_by += 1;
    }
    assert!((1..POSTPONED_SHARE).contains(&overtaken_by) && !queue.postpone(&first));
}

#[tokio::test]
async fn the_last_of_a_crowd_keep_ahead_of_postponed_work_but_not_for_ever() {
    for last_one_hangs in [false, true] {
        let (queue, last) = (Queue::default(), ("lane", Normal.width()));
        (0..=last.1).for_each(|n| queue.add(("lane", n), at(Normal)));
        for key in startable(&queue) {
            assert!(queue.postpone(&key), "{key:?} goes on");
            queue.finish(key, false, at(Normal));
            assert!(startable(&queue).iter().all(|&started| started == last));
        }
        if last_one_hangs {
            assert_eq!(queue.next().await, ("lane", 0));
        } else {
            queue.finish(last, false, at(Normal));
            assert_eq!(startable(&queue).len(), Normal.width());
        }
    }
}

#[tokio::test]
async fn a_failed_key_comes_back_by_itself() {
    let (queue, key) = (Queue::default(), ("lane", 0));
    queue.add(key, at(Normal));
    queue.finish(queue.next().await, true, at(Normal));
    assert_eq!((queue.next().await, queue.failures(&key)), (key, 1));
    queue.finish(key, false, at(Normal));
    assert_eq!(queue.failures(&key), 0);
}

#[tokio::test]
async fn a_job_whose_urgent_part_is_over_frees_its_place() {
    let queue = Queue::default();
    (0..=High.width()).for_each(|n| queue.add(("lane", n), at(High)));
    startable(&queue);
    assert!(!queue.step_down(&("lane", 0)), "another waits for the place");
    queue.finish(("lane", 0), false, at(Low));
    assert!(startable(&queue).len() == 1 && queue.step_down(&("lane", 1)));
    queue.add(("lane", 99), at(High));
    assert_eq!(startable(&queue), [("lane", 99)]);
}
