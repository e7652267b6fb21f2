"""Training, adapting and exchanging back ends, and scoring with them."""
