// Naga includes this too. Everything that it needs is in metal_stdlib.
