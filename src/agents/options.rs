//! Removes options from an agent's arguments that would override the ones Sluice adds.

/// Removes each of these options, and returns their values in order.
pub fn take_values(args: &mut Vec<String>, names: &[&str]) -> Vec<String> {
    let mut values = Vec::new();
    let mut rest = std::mem::take(args).into_iter();
    while let Some(arg) = rest.next() {
        match arg.split_once('=') {
            Some((name, value)) if names.contains(&name) => values.push(value.into()),
            None if names.contains(&arg.as_str()) => values.extend(rest.next()),
            _ => args.push(arg),
        }
    }
    values
}

pub fn remove_flags(args: &mut Vec<String>, names: &[&str]) {
    args.retain(|arg| !names.contains(&arg.as_str()));
}
