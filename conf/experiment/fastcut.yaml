# FastCUT on the light networks.
translator:
  name: cut
  options: {nce: 1, nce_identity: false, flip_equivariance: true}
