# @package reward
# Each secondary user is paid for its own link alone (underlay only).

name: own
default_algorithm: dqn_phased  # in underlay_power, the learner that this choice brings, unless you name one
