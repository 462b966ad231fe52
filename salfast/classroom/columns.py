"""The features of a micro-clip, by group."""

MICRO_SECONDS = 10
COLOUR_BINS = 8, 4, 4
GESTURES = "pointing", "writing", "raised_arm", "gesturing"
EVENTS = "lecture", "student presentation", "group discussion", "question and answer", "quiet"

#: For each column: a usual value, and the change that counts as much as any other column's does.
#: They are fixed, so that a lesson's shots do not depend on which other lessons there are.
VISUAL = {
    "texture_entropy": (5, 4),
    "texture_energy": (0.1, 0.6),
    "texture_contrast": (1, 8),
    "motion": (1, 3),
    "moving_share": (0.03, 0.2),
    "velocity_mean": (0.03, 0.12),
    "velocity_max": (0.1, 0.4),
    "velocity_min": (0.01, 0.1),
    "salient_count": (6, 16),
    "salient_share": (0.6, 1.2),
    "salient_area": (0.15, 1.2),
    "salient_x": (0.5, 1.6),
    "salient_y": (0.5, 1.6),
}
TEACHER = {
    "teacher_seen": (0.5, 1.2),
    "teacher_x": (0.5, 0.6),
    "teacher_y": (0.5, 0.6),
    "teacher_speed": (0.02, 0.15),
    "facing_class": (0.5, 1.2),
    "facing_board": (0.2, 1.2),
    **dict.fromkeys(GESTURES, (0.1, 0.8)),
}
SPEECH = {
    "speech": (0.6, 1),
    "teacher_silence": (0.5, 0.8),
    "student_speech": (0.15, 0.8),
    "overlap": (0.03, 0.4),
    "student_voices": (0.5, 3),
    "pitch": (170, 250),
    "pitch_spread": (3, 10),
    "turns": (1, 5),
    "exchanges": (0.3, 2),
}
GROUPS = "visual", "teacher", "speech"
