"""The pages of `nearhit report`: each module gathers what its template of the same name shows."""
