mirror: {}
checks:
  - {name: has_email, table: customers, not_empty: email}
  - {name: total_jump, table: orders, max_change: {column: total, percent: 50}}
  - {name: one_account_each, table: customers, unique: email, confirm_after: 0s}
