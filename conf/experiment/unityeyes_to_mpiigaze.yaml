sets: {source: unityeyes, target: mpiigaze, test: mpiigaze}
