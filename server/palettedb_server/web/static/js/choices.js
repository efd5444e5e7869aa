// What the user may say of a group of duplicates. A choice goes to the database, and changes no list.

const idsOf = (rows) => rows.map(({ file }) => file.id);

/** For a group and one of its rows: whether the choice would change anything, and the `calls` that store it. */
export const CHOICES = {
  keep: {
    isOffered: (group, { role, file }) => role !== "apart" && !(role === "keeper" && file.is_chosen),
    // All the others, since an earlier choice that is still waiting may keep one.
    calls: ({ rows }, { file }) => [{ keep: file.id, unkeep: idsOf(rows).filter((id) => id !== file.id) }],
  },
  part: {
    isOffered: (group, { role }) => role === "spare",
    // One call for them all would part the others from one another too.
    calls: ({ rows }, { file }) =>
      idsOf(rows).flatMap((other) => (other === file.id ? [] : [{ apart: [file.id, other] }])),
  },
  partAll: {
    isOffered: ({ rows }) => rows.some(({ role }) => role === "spare"),
    calls: ({ rows }) => [{ apart: idsOf(rows) }],
  },
  forget: {
    isOffered: ({ rows }) => rows.some(({ file }) => file.is_chosen || file.is_apart),
    calls: ({ rows }) => [{ forget: idsOf(rows) }],
  },
};
