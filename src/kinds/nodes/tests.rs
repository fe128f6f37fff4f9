use super::Nodes;
use crate::simulation::planning::Bench;

const NODE: &str = "mi-00000000000000001";

async fn settle(world: &Bench, rules: &str) -> String {
    world.settle(&Nodes, &*world.account, &format!("managed_instances: [{rules}]")).await
}

#[tokio::test]
async fn a_fact_that_is_not_yet_known_delays_only_the_tag_that_uses_it() {
    let world = Bench::new(&format!("managed_instances: {{{NODE}: {{}}}}"));
    let rule = "{name: a, tags: {Site: north, Host: '${computer_name}'}}";
    assert_eq!(
        settle(&world, rule).await,
        "+ Site=north\ndeferred: rule a leaves Host as it is: computer_name arrives with the node's first heartbeat"
    );
    world.account.state.borrow_mut().managed_instances.get_mut(NODE).unwrap().facts.computer_name = Some("till".into());
    assert_eq!(settle(&world, rule).await, "+ Host=till");
}

#[tokio::test]
async fn a_deleted_activation_prunes_nothing() {
    let world = Bench::new(&format!(
        "managed_instances: {{{NODE}: {{facts: {{activation_id: x}}}}}}\nactivations: {{x: {{name: shop}}}}"
    ));
    let rule = "{name: a, match: {activation_name: shop}, tags: {Site: north}}";
    assert_eq!(settle(&world, rule).await, "+ Site=north");
    world.account.state.borrow_mut().activations.clear();
    assert_eq!(
        settle(&world, rule).await,
        "rule a is undecided: activation_name is lost, because the activation was deleted"
    );
    assert_eq!(settle(&world, "").await, "- Site=north");
}

#[tokio::test]
async fn a_later_rule_sees_the_name_that_an_earlier_rule_sets() {
    let world = Bench::new(&format!("managed_instances: {{{NODE}: {{facts: {{name: old}}}}}}"));
    let rules = "{name: a, tags: {Name: new}}, {name: b, tags: {Alias: '${name}'}}";
    assert_eq!(settle(&world, rules).await, "+ Alias=new; + Name=new");
}
