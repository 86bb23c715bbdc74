"""A simulated shop with a guided tour, on throwaway data."""
