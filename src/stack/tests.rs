use super::{Installation, Needs, member_template, own_template};
use crate::kinds::resources::Type;
use crate::kinds::resources::catalogue::TYPES;

/// The table that takes the most room reads every type, and writes about half of each service's types.
#[test]
fn the_rights_for_any_table_fit_on_a_role() {
    let installation = Installation { stack_name: "s", owner: "o", member_role: "m", is_hub: true };
    let all: Vec<&Type> = TYPES.iter().collect();
    let by_service = || all.chunk_by(|one, next| one.taggable.service == next.taggable.service);
    let longer_half = by_service().flat_map(|types| {
        let mut types = types.to_vec();
        types.sort_by_key(|kind| std::cmp::Reverse(kind.arn_pattern().len()));
        types.truncate(types.len().div_ceil(2));
        types.sort_by_key(|kind| kind.taggable.name);
        types
    });
    let all_but_the_first = by_service().flat_map(|types| &types[usize::from(types.len() > 1)..]).copied();
    let mut choices = vec![longer_half.collect(), all_but_the_first.collect(), all.clone()];
    let mut random = fastrand::Rng::with_seed(1);
    choices
        .extend([30, 50, 70, 90].map(|percent| all.iter().copied().filter(|_| random.u8(..100) < percent).collect()));
    for (index, written) in choices.into_iter().enumerate() {
        let needs = Needs { watched: Vec::new(), written, read: all.clone(), read_by_audits: Vec::new() };
        assert!(own_template(&needs, &installation).is_ok(), "choice {index}");
        assert!(member_template(&needs, &installation).is_ok(), "choice {index}, in a member");
    }
}
