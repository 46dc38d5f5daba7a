"""MEND (Mitchell et al., 2022): trained networks that turn an edit's gradient into a change that stays local."""
