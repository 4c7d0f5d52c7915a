//! Properties that every agent in the registry must have.

use srkit_agents::{
    AgentKind, AgentOptions, AgentRunner, MazeDynamics, MdpBuilder, ReplayStrategy, RewardRule,
    Settings, Simulation,
};

/// Returns an untrained agent, and a small stochastic maze for it.
fn create_runner(kind: AgentKind, settings: &Settings) -> (AgentRunner, Simulation) {
    let dynamics = MazeDynamics { slip: 0.2, step_reward: -0.1 };
    let mdp = MdpBuilder::from_maze_text("S..\n..1", dynamics).unwrap().build().unwrap();
    let runner = AgentRunner::new(kind, settings, &mdp.clone().into(), [1, 0], Default::default());
    (runner.unwrap(), Simulation::new(mdp))
}

/// Runs ten episodes, and returns the action probabilities and values of the start state.
fn train_agent(runner: &mut AgentRunner, simulation: &mut Simulation) -> Vec<f64> {
    for _ in 0..10 {
        runner.run_episode(simulation, 50, |_| Ok(())).unwrap();
    }
    [runner.compute_action_probabilities(0).unwrap(), runner.compute_action_values(0).unwrap()]
        .concat()
}

#[test]
fn a_deserialized_agent_continues_exactly() {
    for &kind in AgentKind::ALL {
        let (mut runner, mut simulation) = create_runner(kind, &Settings::default());
        train_agent(&mut runner, &mut simulation);
        let mut restored_runner: AgentRunner =
            serde_json::from_str(&serde_json::to_string(&runner).unwrap()).unwrap();
        let actual = train_agent(&mut restored_runner, &mut simulation.clone());
        assert_eq!(actual, train_agent(&mut runner, &mut simulation), "{kind}");
    }
}

#[test]
fn an_agent_accepts_exactly_the_options_that_affect_it() {
    let create_defaults = AgentOptions::default;
    let cases = [
        AgentOptions { reward_alpha: Some(0.5), ..create_defaults() },
        AgentOptions { policy_alpha: Some(0.5), ..create_defaults() },
        AgentOptions { lambda: Some(0.5), ..create_defaults() },
        AgentOptions { epsilon: Some(0.5), ..create_defaults() },
        AgentOptions { reward_rule: Some(RewardRule::Td), ..create_defaults() },
        AgentOptions { replay: Some(ReplayStrategy::Uniform), ..create_defaults() },
        AgentOptions { replays: Some(3), ..create_defaults() },
        AgentOptions { known_map: true, ..create_defaults() },
        AgentOptions { mix: vec![AgentKind::Td, AgentKind::Sarsa], ..create_defaults() },
        AgentOptions { weight: Some(0.9), ..create_defaults() },
    ];
    for &kind in AgentKind::ALL {
        let run_with_options = |options: &AgentOptions| {
            let (mut runner, mut simulation) =
                create_runner(kind, &options.resolve_settings(AgentKind::ALL).unwrap());
            train_agent(&mut runner, &mut simulation)
        };
        let default_result = run_with_options(&create_defaults());
        for options in &cases {
            let has_effect = run_with_options(options) != default_result;
            assert_eq!(
                options.resolve_settings(&[kind]).is_ok(),
                has_effect,
                "{kind} with {options:?}"
            );
        }
    }
}
