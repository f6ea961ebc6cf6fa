# With 0 there is no Deployment, and so nothing to wait for.
replicas: 0
image: shop:1
# The ConfigMap holds these, and all values as JSON.
settings: {mode: plain}
# "random" makes a new one at each rendering, and "lookup" keeps the one that is there.
password: ""
hooks: false
volume: false
# Rendering fails with this message.
fail: ""
# Further objects, as they are.
extra: []
