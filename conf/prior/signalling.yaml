# @package prior
# Symbols start as grants and buffer reports, which training may override.
# In slotted, each doubling of U past 4 raises the logit biases, so that stray choices per slot do not grow.

name: signalling
# logit bias of a UE to the action that a DCM stands for
listen: ${mac.by:scenario,{slotted:${mac.add:4,${mac.doublings:${U}}},else:10.0}}
# logit bias of a UE, per level, to reporting its buffer
report: ${mac.by:scenario,{slotted:${mac.add:1,${mac.doublings:${U}}},else:5.0}}
# logit bias of the BS, per resource, against colliding grants
avoid: ${mac.by:scenario,{slotted:${mac.add:3,${mac.doublings:${U}}},else:6.0}}
share: ${mac.by:scenario,{slotted:0.0,else:0.7}}  # logit bias of the BS, per resource, to grants of a fair share
pack: ${mac.by:scenario,{slotted:0.0,else:5.0}}  # logit bias, per resource, to a grant that starts where the last ended
# logit bias of the BS to DCM 0, which asks for nothing
quiet: ${mac.by:scenario,{slotted:${mac.doublings:${U}},else:0.0}}
# logit bias of the BS to an ACK for the UE just decoded
confirm: ${mac.by:scenario,{slotted:${mac.mul:2,${mac.add:1,${mac.doublings:${U}}}},else:0.0}}
ues: ${U}  # UEs whose even split a small vocabulary grants first
# semi-persistent messages, where silence means no change: on a grid, if either priced or lossy
standing: ${mac.by:scenario,{slotted:false,else:${mac.by:mode,{emergence:${mac.xor:${kappa},${cbler}},else:false}}}}
resend: ${mac.positive:${cbler}}  # send a semi-persistent message in every slot
stay: 40.0  # logit bias to leaving a message as it is, per block's worth that it costs
